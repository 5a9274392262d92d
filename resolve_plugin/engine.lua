-- Starts the engine with an order, and reads its answer. The other half is drcn_engine.hosts.resolve_take.

local engine = {}
local NOT_PLAIN = "[^%w%._/:-]"

local function variable(name)
	local value = os.getenv and os.getenv(name)
	return value ~= "" and value or nil
end

-- The App Store's Resolve has os.execute, but its sandbox lets no Python start.
function engine.can_start()
	return os.execute ~= nil and not variable("APP_SANDBOX_CONTAINER_ID")
end

local function python()
	local path = variable("DRCN_PYTHON") or INSTALL.python
	if path:match("^[%w%._/:-]+$") then
		return path
	end
	return jit.os == "Windows" and '"' .. path .. '"' or "'" .. path:gsub("'", [['\'']]) .. "'"
end

-- All but the plainest characters are written as +XX, so that no shell or code page can change an argument.
function engine.command(how, order)
	local function word(name)
		return name .. "=" .. tostring(order[name]):gsub(NOT_PLAIN, function(byte)
			return string.format("+%02X", byte:byte())
		end)
	end
	local words = {}
	for name in pairs(order) do
		words[#words + 1] = name ~= "take" and word(name) or nil
	end
	table.sort(words)
	words[#words + 1] = word("take") -- last, so that a command copied in part is refused
	return python() .. " -I -m drcn_engine.hosts.resolve_take " .. how .. " " .. table.concat(words, " ")
end

-- `how` is "wait", "start" or "cancel".
function engine.execute(how, order)
	local command = engine.command(how, order)
	local code = os.execute(jit.os == "Windows" and '"' .. command .. '"' or command) -- cmd drops the outer quotes
	return code == 0 or code == true
end

-- "waiting", "running", "failed" or "done"; then the engine's words; then, when done, its outcome.
function engine.state(folder)
	local done = bmd.fileexists(folder .. "/done") -- asked first, as the last words are written before it
	local chunk = loadfile(folder .. "/status.lua", "t", {})
	if not chunk then
		return "waiting", "The engine has not started yet."
	end
	local message, outcome = chunk()
	if done then
		return "done", message, outcome or {}
	end
	return (outcome or message:match("^Running")) and "running" or "failed", message
end

return engine
