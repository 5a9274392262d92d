-- The macro's buttons. Each takes the node and whether the press answers a question, and returns words for Status.
--
-- The panel's data: the takes on show (drcn_result, drcn_preview, drcn_tracked), all the results (drcn_takes), every
-- folder made (drcn_folders), the order that the engine is on (drcn_pending) and the take on the farm (drcn_farm).

local buttons = {}
local BY_HAND = "This edition cannot start programs: run the command below in a terminal, then press Load."

-- Adds to a list in the panel's data, unless an item with that folder is there.
local function remember(node, name, new)
	local list = node.panel:GetData(name) or {}
	for _, item in ipairs(list) do
		if item.folder == new.folder then
			return
		end
	end
	list[#list + 1] = new
	node.panel:SetData(name, list)
end

local function show(node, take)
	host.one_undo(node.comp, "Load DRCN " .. take.role, true, function()
		nodes.show(node, "preview", nil)
		nodes.show(node, take.role, take)
		if take.role == "tracked" then
			node.panel:SetInput("use_tracked", 1)
		elseif take.role == "result" then
			remember(node, "drcn_takes", take)
		end
	end)
	local what = take.role == "tracked" and "tracked matte" or take.role
	return string.format("Showing the %s for %s, from %s", what, span.text(take), host.mapped(node.comp, take.folder))
end

-- A pending order is a take, or an errand: `errand` is then where the engine answers.
local function state_of(node, pending)
	return engine.state(host.mapped(node.comp, pending.errand or pending.folder))
end

local function finish(node, pending)
	local state, message, outcome = state_of(node, pending)
	if state == "failed" then
		fail("%s", message)
	elseif state ~= "done" then
		return message
	elseif outcome.question then
		node.panel:SetData("drcn_asked", pending.button)
		return message .. " Press the button again to go on."
	elseif pending.button == "submit" then
		node.panel:SetData("drcn_farm", pending)
	end
	if pending.button == "submit" or not pending.role then
		return message
	end
	for _, name in ipairs({ "first", "last", "paint_frame", "check_frames" }) do
		pending[name] = outcome[name] or pending[name]
	end
	return trimmed(show(node, pending) .. "\n" .. message)
end

local function running(node)
	local pending = node.panel:GetData("drcn_pending")
	return pending and not pending.cancelled and state_of(node, pending) == "running" and pending or nil
end

-- Work that may run in the background must be the only one, so that Load and Cancel reach it.
local function check_idle(node)
	return not running(node) or fail("The engine is still at work. Press Load to see how far, or Cancel.")
end

local function start(node, pending, order, quick)
	local wait = quick or node.panel:GetInput("background") ~= 1
	node.panel:SetInput("command", engine.command("run", order))
	if not (quick and engine.can_start()) then
		node.panel:SetData("drcn_pending", pending)
	end
	if not engine.can_start() then
		return BY_HAND
	end
	if not engine.execute(wait and "wait" or "start", order) and state_of(node, pending) ~= "failed" then
		node.panel:SetData("drcn_pending", pending)
		fail("The engine did not start, or was killed. Run the command below in a terminal, then press Load.")
	end
	return wait and finish(node, pending) or "Started. Press Load for progress, and for the result."
end

local function make(node, action, confirmed)
	local quick = action == "preview" or action == "submit"
	if not (quick and engine.can_start()) then
		check_idle(node)
	end
	if action == "render" or not node.panel:GetData("drcn_exports_id") then
		node.panel:SetData("drcn_exports_id", new_id())
	end
	local plan = takes.plan(node, action)
	if plan.gb > INSTALL.ask_above_gb and not confirmed then
		node.panel:SetData("drcn_asked", action)
		return plan.estimate .. " Press the button again to go on."
	end
	for _, folder in ipairs({ plan.take.folder, unpack(plan.shared) }) do
		remember(node, "drcn_folders", { folder = folder })
	end
	node.panel:SetInput("status", "Exporting. " .. plan.estimate)
	takes.export(plan)
	plan.take.button = action
	return start(node, plan.take, plan.order, quick)
end

for _, action in ipairs({ "render", "preview", "submit" }) do
	buttons[action] = function(node, confirmed)
		return make(node, action, confirmed)
	end
end

function buttons.add_shape_frame(node)
	nodes.add_frame(node, "shape_frames", nodes.now(node))
	return "Shape frames: " .. node.panel:GetInput("shape_frames")
end

function buttons.track(node, confirmed)
	if #nodes.listed(node, "shape_frames") == 0 then
		buttons.add_shape_frame(node)
	end
	return make(node, "track", confirmed)
end

function buttons.clear_preview(node)
	nodes.show(node, "preview", nil)
	node.panel:SetData("drcn_exports_id", nil)
	return "Preview cleared. The next one exports afresh."
end

function buttons.load(node)
	return finish(node, node.panel:GetData("drcn_pending") or fail("There is nothing to load. Press Render Range first."))
end

function buttons.cancel(node)
	local pending = running(node)
	if not engine.can_start() then
		return "Press Ctrl+C in the terminal."
	elseif not pending then
		return "Nothing is running."
	elseif not engine.execute("cancel", { take = host.mapped(node.comp, pending.errand or pending.folder) }) then
		return "Could not stop it."
	end
	pending.cancelled = true -- or an engine that was killed would seem to run for ever
	node.panel:SetData("drcn_pending", pending)
	return "Stopping."
end

function buttons.check(node)
	return nodes.tell_state(node) .. "\n" .. takes.plan(node, "render").estimate
end

local function result_of(node)
	return node.panel:GetData("drcn_result") or fail("Render the range first.")
end

function buttons.check_next(node)
	local frames, index = result_of(node).check_frames or {}, 1
	for at, frame in ipairs(frames) do
		index = frame == nodes.now(node) and at % #frames + 1 or index
	end
	node.comp.CurrentTime = frames[index] or fail("This take names no frames to check.")
	return string.format("Frame %d is number %d of %d to check.", frames[index], index, #frames)
end

function buttons.paint(node)
	local take = result_of(node)
	local advised = take.paint_frame and not span.any_has(nodes.listed(node, "clean_frames"), take.paint_frame)
	return nodes.set_up_paint(node, take, advised and take.paint_frame or nodes.now(node))
end

function buttons.paint_current(node)
	return nodes.set_up_paint(node, result_of(node), nodes.now(node))
end

for name, step in pairs({ earlier = -1, later = 1 }) do
	buttons[name .. "_take"] = function(node)
		local all, shown, at = node.panel:GetData("drcn_takes") or {}, result_of(node), 0
		for index, take in ipairs(all) do
			at = take.folder == shown.folder and index or at
		end
		for index = at + step, step > 0 and #all or 1, step do
			if bmd.fileexists(host.mapped(node.comp, nodes.file(all[index], "clean", all[index].first))) then
				return show(node, all[index])
			end
		end
		return string.format("There is no %s take.", name)
	end
end

-- An order about a take that exists. The engine answers in a new folder inside it.
local function errand(node, action, take, pending, order)
	check_idle(node)
	pending.errand, pending.button = string.format("%s/%s_%s", take.folder, action, new_id()), action
	order.action, order.take = action, host.mapped(node.comp, pending.errand)
	order.job, order.offset = host.mapped(node.comp, take.folder) .. "/job.yaml", take.offset
	return start(node, pending, order)
end

function buttons.load_farm_result(node)
	local take = node.panel:GetData("drcn_farm") or fail("This node has sent nothing to the farm.")
	return errand(node, "collect", take, take, {})
end

function buttons.publish(node)
	local take, order = result_of(node), nodes.values(node, INSTALL.publishing)
	order.root = nodes.values(node, { "publish_root" }).publish_root or fail("Set Publish Root, on the Publish page.")
	local reason = nodes.out_of_date(node, take)
	if reason then
		fail("The result is out of date: %s. Render it again before publishing.", reason)
	end
	return errand(node, "publish", take, {}, order)
end

function buttons.delete_unused(node, confirmed)
	check_idle(node)
	local comp = node.comp
	local root, loaded = host.root(comp, node.panel:GetInput("folder")), host.loaded_files(comp)
	for _, name in ipairs({ "drcn_farm", "drcn_pending" }) do
		loaded = string.format("%s\n%s/", loaded, (node.panel:GetData(name) or {}).folder or "")
	end
	local left, names, in_use = {}, {}, {}
	for _, made in ipairs(node.panel:GetData("drcn_folders") or {}) do
		local parent, name = made.folder:match("^(.*)/([^/]+)$")
		if bmd.direxists(host.mapped(comp, made.folder)) then
			left[#left + 1] = made
			names[#names + 1] = parent == root and name or nil
			in_use[#in_use + 1] = loaded:find("/" .. name .. "/", 1, true) and name or nil
		end
	end
	node.panel:SetData("drcn_folders", left)
	local pending = { errand = "Temp:/drcn_" .. new_id(), button = "delete_unused" }
	local order = { action = "delete_unused", take = host.mapped(comp, pending.errand), root = host.mapped(comp, root) }
	order.folders, order.in_use = table.concat(names, ","), table.concat(in_use, ",")
	order.scripts, order.confirmed = host.comp_folder(comp), confirmed
	return start(node, pending, order, true)
end

return buttons
