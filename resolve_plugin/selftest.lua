-- Cleans a tiny shot in a real Fusion and checks the pixels. Run it in an empty comp; the node's Status box answers.
-- Where scripts may not start programs, it asks for a command to be run, and goes on when it is started again.

local selftest = {}

local function build(comp, frames, on_a_clip)
	comp:SetActiveTool(nil)
	local pasted = comp:FindTool("DRCN") or comp:Paste(bmd.readfile(INSTALL.home .. "/../../Macros/DRCN.setting"))
	local node = nodes.find(comp, pasted and comp:FindTool("DRCN") or error("Add a DRCN node, then run this again."))
	assert(not nodes.source(node, "plate"), "This comp's DRCN node is in use. Try an empty comp.")
	local plate = on_a_clip and comp:FindTool("MediaIn1") or host.add_tool(comp, "Loader")
	if not on_a_clip then
		host.set_clip(plate, INSTALL.home .. "/selftest/plate/plate.1001.exr", frames)
		node.panel:SetInput("frames", frames.first .. "-" .. frames.last)
		node.panel:SetInput("context", frames.first .. "-" .. frames.last)
		node.panel:SetInput("folder", "Temp:/drcn self-test")
	end
	node.macro:ConnectInput("MainInput1", plate)
	node.macro:ConnectInput("MainInput2", host.add_tool(comp, "RectangleMask"))
	node.panel:SetInput("background", 0)
	node.panel:SetInput("shot", "selftest")
	node.panel:SetInput("task", "paint")
	node.panel:SetInput("publish_root", "Temp:/drcn self-test/published")
	comp.CurrentTime = frames.first
	return node
end

local function expect(holds, claim)
	return holds or error("it is not true that " .. claim, 0)
end

-- A step has one part or two. The first may name a folder, and the second runs once the engine has answered there.
local function steps_for(node, frames)
	local comp, panel = node.comp, node.panel
	local function press(button)
		expect(adapter.press(comp, node.macro, button), button .. " works: " .. panel:GetInput("status"))
	end
	local function render(output, name, spans)
		local folder = host.mapped(comp, panel:GetData("drcn_selftest").folder) .. "/" .. name
		host.export(comp, output, nodes.source(node, "plate"), folder, spans or { frames })
		return folder
	end
	local function by_engine(button, optional)
		local function attempt(name)
			local ok, problem = pcall(press, name)
			return ok or optional and problem:find(optional, 1, true) or error(problem, 0)
		end
		return {
			function()
				attempt(button)
				local pending = not engine.can_start() and panel:GetData("drcn_pending")
				return pending and host.mapped(comp, pending.errand or pending.folder)
			end,
			function()
				return engine.can_start() or attempt("load")
			end,
		}
	end
	local function judged(view, name)
		local function folder()
			return host.mapped(comp, panel:GetData("drcn_selftest").folder) .. "/" .. name
		end
		return {
			function()
				panel:SetInput("show", INSTALL.views[view])
				local order = { action = "judge", take = folder(), shown = view }
				order.root = render(nodes.source(node, "plate"), name .. "_plate")
				render(node.macro:FindMainOutput(1), name)
				panel:SetInput("show", 0)
				panel:SetInput("command", engine.command("run", order))
				if engine.can_start() then
					engine.execute("wait", order)
				end
				return folder()
			end,
			function()
				local state, message = engine.state(folder())
				expect(state == "done", "the " .. view .. " is right: " .. message)
			end,
		}
	end
	local function a_lost_take_fails()
		local take = panel:GetData("drcn_result")
		for _, child in ipairs(node.children) do
			if child.ID == "Loader" and child:GetData("drcn_role") == "result" then
				child:SetInput("Clip", host.mapped(comp, take.folder) .. "/lost/lost.0001.exr")
			end
		end
		local first = { first = frames.first, last = frames.first }
		local ok, folder = pcall(render, node.macro:FindMainOutput(1), "lost", { first })
		nodes.show(node, "result", take)
		local wrote = ok and bmd.fileexists(string.format("%s/export.%04d.exr", folder, frames.first))
		expect(not wrote, "a render fails when the take is lost")
	end
	local function it_notices_changes()
		expect(panel:GetInput("state"):find("is up to date"), "a new result is up to date")
		press("check_next")
		press("paint")
		expect(panel:GetInput("state"):find("out of date"), "paint puts the result out of date")
	end
	local function takes_switch()
		local newest = panel:GetData("drcn_result").folder
		press("earlier_take")
		expect(panel:GetData("drcn_result").folder ~= newest, "an earlier take can be shown")
		press("later_take")
	end
	return {
		judged("matte", "overlay"),
		by_engine("preview"),
		by_engine("render"),
		judged("result", "result"),
		judged("patch", "patch"),
		{ a_lost_take_fails },
		{ it_notices_changes },
		by_engine("render"),
		{ takes_switch },
		judged("result", "painted"),
		by_engine("publish"),
		by_engine("track", "drcn[matte]"),
	}
end

local function advance(node, frames)
	local steps, at = steps_for(node, frames), node.panel:GetData("drcn_selftest")
	while steps[at.step] do
		local step = steps[at.step]
		at.waits_for = at.waits_for or step[1]() or nil
		node.panel:SetData("drcn_selftest", at)
		local state = at.waits_for and engine.state(at.waits_for)
		if state == "waiting" or state == "running" then
			return "run the command below, then start the self-test again."
		end
		if step[2] then
			step[2]()
		end
		at.step, at.waits_for = at.step + 1, nil
		node.panel:SetData("drcn_selftest", at)
	end
	local tracked = node.panel:GetData("drcn_tracked")
	node.panel:SetInput("use_tracked", 0)
	return tracked and "PASSED" or "PASSED, but for tracking, which needs drcn[matte]"
end

-- Returns the node once it has passed.
function selftest.on_comp(comp, on_a_clip)
	local _, frames = host.ranges(comp)
	frames.last = on_a_clip and frames.last or math.min(frames.last, frames.first + 4)
	local node = comp:FindTool("DRCN") and nodes.find(comp, comp:FindTool("DRCN"))
	if not (node and node.panel:GetData("drcn_selftest")) then
		node = build(comp, frames, on_a_clip)
		node.panel:SetData("drcn_selftest", { step = 1, folder = "Temp:/drcn self-test/" .. bmd.createuuid() })
	end
	local ok, verdict = pcall(advance, node, frames)
	verdict = "Self-test: " .. (ok and "" or "FAILED: ") .. verdict
	node.panel:SetInput("status", verdict)
	print("DRCN " .. verdict)
	return verdict:match("^Self%-test: PASSED") and node
end

-- On a trimmed clip, which brings in MediaIn, handles, colour management and the timeline script.
function selftest.on_timeline(resolve)
	local NAME = "DRCN self-test"
	local project = resolve:GetProjectManager():GetCurrentProject()
	local pool = project:GetMediaPool()
	if not project:GetCurrentTimeline() or project:GetCurrentTimeline():GetName() ~= NAME then
		local files = { FilePath = INSTALL.home .. "/selftest/plate/plate.%04d.exr", StartIndex = 1001, EndIndex = 1005 }
		local media = (pool:ImportMedia({ files }) or {})[1]
		assert(media and pool:CreateEmptyTimeline(NAME), "Could not make a timeline. Try a new, empty project.")
		pool:AppendToTimeline({ { mediaPoolItem = media, startFrame = 1, endFrame = 3 } })[1]:AddFusionComp()
	end
	local edit = project:GetCurrentTimeline()
	local item = edit:GetItemListInTrack("video", 1)[1]
	edit:SetCurrentTimecode(edit:GetStartTimecode())
	resolve:OpenPage("fusion")
	local node = selftest.on_comp(item:GetFusionCompByIndex(1), true)
	if not node then
		return
	end
	local laid = edit:GetTrackCount("video") > 1 and edit:GetItemListInTrack("video", 2)[1]
		or timeline.clean(resolve)
	local fits = laid and laid:GetStart() == item:GetStart() and laid:GetDuration() == item:GetDuration()
	local verdict = not laid and "see the marker on the timeline."
		or fits and laid:GetLeftOffset() == item:GetLeftOffset() and "PASSED"
		or "FAILED: the result does not lie over the clip, with its handles."
	node.panel:SetInput("status", "Timeline self-test: " .. verdict)
	print("DRCN timeline self-test: " .. verdict)
end

return selftest
