-- What saved macros call.

local adapter = {}

local function find(comp, tool)
	local node = nodes.find(comp, tool)
	local version = node.panel:GetData("drcn_version")
	local newer = string.format("This node is format %d, but the plugin reads up to %d.", version, INSTALL.version)
	return node, version > INSTALL.version and newer .. " Update drcn." or nil
end

-- Whatever happens ends up in the Status box, because `print` may show nothing.
function adapter.press(comp, tool, button)
	local node, refusal = find(comp, tool)
	local confirmed = node.panel:GetData("drcn_asked") == button
	node.panel:SetData("drcn_asked", nil)
	local ok, message = false, refusal
	if not refusal then
		ok, message = pcall(buttons[button], node, confirmed)
		pcall(nodes.tell_state, node)
	end
	node.panel:SetInput("status", (ok and "" or "Failed. ") .. tostring(message))
	return ok
end

-- Runs at every step of a slider, and as a comp loads, so it leaves the graph upstream alone.
function adapter.changed(comp, tool)
	pcall(function()
		local node, refusal = find(comp, tool)
		return refusal or nodes.tell_state(node, true)
	end)
end

return adapter
