-- The installer joins the adapter's files into one, each as a local of its own name, below INSTALL and these helpers.
-- All of it must work without `io` and `os.execute`, which the free edition lacks from 21.1.

local function fail(message, ...)
	error(string.format(message, ...), 0)
end

local function trimmed(text)
	return (text or ""):match("^%s*(.-)%s*$")
end

local function new_id()
	return (bmd.createuuid():gsub("%W", ""):sub(1, 12))
end
