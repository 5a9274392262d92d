-- Tells whether what feeds a node has changed, from the settings of the tools upstream, keys and shapes included.

local fingerprint = {}
local COSMETIC = {}
for word in ("ViewInfo CtrlWZoom CtrlWShown NameSet ExtentSet Colors SplineColor ActiveTool DrawMode DrawMode2 "
	.. "UserControls Comments status state command"):gmatch("%S+") do
	COSMETIC[word] = true
end
-- Two hashes whose products stay exact in a double. The sandbox may have no bit library.
local PRIME_A, PRIME_B = 2147483647, 2147483629

local function flatten(value, words)
	if type(value) ~= "table" then
		-- Saving rounds a number, and anything else but text prints as its address.
		local kind = type(value)
		words[#words + 1] = kind == "number" and string.format("%.9g", value)
			or (kind == "string" or kind == "boolean") and tostring(value)
			or kind
		return words
	end
	local keys = {}
	for key in pairs(value) do
		keys[#keys + 1] = not COSMETIC[key] and not tostring(key):match("^__[^c]") and key or nil
	end
	table.sort(keys, function(a, b)
		return type(a) .. tostring(a) < type(b) .. tostring(b)
	end)
	for _, key in ipairs(keys) do
		flatten(value[key], flatten(key, words))
	end
	words[#words + 1] = "}"
	return words
end

function fingerprint.digest(value)
	local text, a, b = table.concat(flatten(value, {}), "\n"), 0, 0
	for index = 1, #text do
		local byte = text:byte(index)
		a, b = (a * 65599 + byte) % PRIME_A, (b * 92821 + byte) % PRIME_B
	end
	return string.format("%08x%08x", a, b)
end

-- Of all that an output descends from by pipes and modifiers. Expressions and files on disk are not followed.
function fingerprint.upstream(comp, output)
	local pending, settings = { output and output:GetTool() }, {}
	for _, tool in ipairs(pending) do
		if not settings[tool.Name] then
			settings[tool.Name] = comp:CopySettings(tool) or {}
			for _, input in ipairs(tool:GetInputList()) do
				local source = input:GetConnectedOutput()
				pending[#pending + 1] = source and source:GetTool()
			end
		end
	end
	return fingerprint.digest({ output and pending[1].Name or "", settings })
end

return fingerprint
