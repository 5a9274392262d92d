-- Reads and sets the macro's controls and inner tools. One of format 1 lacks some, which then read as nil.

local nodes = {}
nodes.SOCKETS = { plate = 1, matte = 2, holdout = 3, clean = 4, surface = 5 }

-- Accepts the macro or a tool inside it. Pasting renames inner tools, so they are found by their data.
function nodes.find(comp, tool)
	local macro = tool:GetData("drcn_version") and tool.ParentTool or tool
	local node = { comp = comp, macro = macro, children = macro:GetChildrenList() }
	for _, child in ipairs(node.children) do
		node.panel = child:GetData("drcn_version") and child or node.panel
	end
	return node
end

function nodes.all(comp)
	local found = {}
	for _, tool in ipairs(host.tools(comp, "ChannelBoolean")) do
		found[#found + 1] = tool:GetData("drcn_version") and nodes.find(comp, tool) or nil
	end
	return found
end

function nodes.source(node, role)
	local input = node.macro:FindMainInput(nodes.SOCKETS[role])
	return input and input:GetConnectedOutput()
end

function nodes.channel(node, role)
	return INSTALL.channels[(node.panel:GetInput(role .. "_channel") or 0) + 1]
end

function nodes.now(node)
	return math.floor(node.comp.CurrentTime)
end

-- The values of the named controls. Empty ones are left to the engine's defaults.
function nodes.values(node, names)
	local values = {}
	for _, name in ipairs(names) do
		local value, choices = node.panel:GetInput(name), INSTALL.choices[name]
		if value ~= nil and value ~= "" then
			values[name] = choices and choices[value + 1] or INSTALL.paths[name] and node.comp:MapPath(value) or value
		end
	end
	return values
end

function nodes.listed(node, name)
	return span.parse_list(node.panel:GetInput(name), name == "clean_frames" and "Clean Frames" or "Shape Frames")
end

function nodes.add_frame(node, name, frame)
	if not span.any_has(nodes.listed(node, name), frame) then
		node.panel:SetInput(name, trimmed(string.format("%s %d", node.panel:GetInput(name), frame)))
	end
end

function nodes.tracked(node)
	if node.panel:GetInput("use_tracked") == 1 then
		return node.panel:GetData("drcn_tracked") or fail("No matte has been tracked. Press Track Matte first.")
	end
end

local function settings_digest(node)
	local values = nodes.values(node, INSTALL.controls)
	for _, name in ipairs(INSTALL.not_the_picture) do
		values[name] = nil
	end
	for _, name in ipairs({ "matte_channel", "holdout_channel", "surface_channel", "clean_frames", "reach" }) do
		values[name] = node.panel:GetInput(name)
	end
	local tracked = node.panel:GetInput("use_tracked") == 1 and node.panel:GetData("drcn_tracked")
	return fingerprint.digest({ values, tracked and tracked.folder or "" })
end

local function inputs_digest(node)
	local digests = {}
	for role in pairs(nodes.SOCKETS) do
		local replaced = role == "matte" and node.panel:GetInput("use_tracked") == 1
		digests[role] = not replaced and fingerprint.upstream(node.comp, nodes.source(node, role))
	end
	return fingerprint.digest(digests)
end

function nodes.made_from(node)
	return { settings = settings_digest(node), inputs = inputs_digest(node) }
end

-- Why the take no longer fits the node, or nil. With `quick`, the inputs count as they were last seen.
function nodes.out_of_date(node, take, quick)
	if not take.made_from then -- format 1 kept no record
		return nil
	end
	if not quick then
		node.panel:SetData("drcn_inputs_seen", inputs_digest(node))
	end
	local _, cut = host.ranges(node.comp)
	if take.made_from.settings ~= settings_digest(node) then
		return "a control has changed"
	elseif take.made_from.inputs ~= node.panel:GetData("drcn_inputs_seen") then
		return "something upstream has changed"
	elseif take.role == "result" and trimmed(node.panel:GetInput("frames")) == "" and not span.within(cut, take) then
		return "the clip now reaches past it"
	end
end

-- Sets the State line, and returns it.
function nodes.tell_state(node, quick)
	local lines = {}
	for _, role in ipairs({ "preview", "result" }) do
		local take = node.panel:GetData("drcn_" .. role)
		if take then
			local reason = nodes.out_of_date(node, take, quick)
			local verdict = reason and "is out of date: " .. reason or "is up to date"
			lines[#lines + 1] = string.format("The %s %s.", role, verdict)
		end
	end
	local state = #lines > 0 and table.concat(lines, " ") or "No result yet."
	if (node.panel:GetInput("state") or state) ~= state then
		node.panel:SetInput("state", state)
	end
	return state
end

function nodes.file(take, layer, frame)
	return string.format("%s/%s/%s.%04d.exr", take.folder, layer, layer, frame + take.offset)
end

-- Shows a take, or none, as the node's "result", "preview" or "tracked" matte.
function nodes.show(node, role, take)
	for _, child in ipairs(node.children) do
		if child:GetData("drcn_role") == role and child.ID == "Dissolve" then
			child:SetInput("First", take and take.first or 1)
			child:SetInput("Last", take and take.last or 0)
		elseif child:GetData("drcn_role") == role and take then
			host.set_clip(child, nodes.file(take, child:GetData("drcn_layer"), take.first), take)
		end
	end
	node.panel:SetData("drcn_" .. role, take)
end

-- The paint lies on a Loader of the take's files: the node's own output would make a loop.
function nodes.set_up_paint(node, take, frame)
	local comp, earlier = node.comp, nodes.source(node, "clean")
	if span.any_has(nodes.listed(node, "clean_frames"), frame) then
		fail("Frame %d is a clean frame already. Its paint is connected to the Clean input.", frame)
	elseif not span.any_has({ take }, frame) then
		fail("The result has no frame %d to paint on. Render it first.", frame)
	end
	local x, y = comp.CurrentFrame.FlowView:GetPos(node.macro)
	local paint
	y = y - 2 - #nodes.listed(node, "clean_frames")
	host.one_undo(comp, "Paint a DRCN clean frame", true, function()
		local loader = host.add_tool(comp, "Loader", x - 2, y)
		host.set_clip(loader, nodes.file(take, "clean", take.first), take)
		paint = host.add_tool(comp, "Paint", x - 1, y)
		paint:ConnectInput("Input", loader)
		local last = paint
		if earlier then
			last = host.add_tool(comp, "Dissolve", x, y)
			last:ConnectInput("Background", earlier)
			last:ConnectInput("Foreground", paint)
			last.Mix:SetExpression(string.format("iif(time == %d, 1, 0)", frame))
		end
		node.macro:ConnectInput("MainInput" .. nodes.SOCKETS.clean, last)
		nodes.add_frame(node, "clean_frames", frame)
	end)
	comp.CurrentTime = frame
	comp:SetActiveTool(paint)
	return string.format("View %s and paint frame %d, then render again.", paint.Name, frame)
end

return nodes
