-- Plans a take and exports for it. A plan holds the `take`, the engine's `order`, and the `exports` still to be made.

local takes = {}
local ROLES = { render = "result", submit = "result", preview = "preview", track = "tracked", clean_clip = "clip" }

local function folder_for(node, kind, id)
	local root = host.root(node.comp, node.panel:GetInput("folder"))
	return string.format("%s/%s_%s_%s", root, node.macro.Name:gsub("[^%w_]", "_"), kind, id)
end

local function context_of(node, frames)
	local clip, cut = host.ranges(node.comp)
	local chosen = span.parse(node.panel:GetInput("context"), "Context")
	return span.clipped(chosen or span.union(span.widened(cut, node.panel:GetInput("reach")), frames), clip)
end

local function listed_within(node, name, title, context)
	local spans = nodes.listed(node, name)
	for _, frames in ipairs(spans) do
		if not span.within(frames, context) then
			fail("%s %s lies outside the context, %s.", title, span.text(frames), span.text(context))
		end
	end
	return spans
end

local function not_yet_in(folder, field, frames, offset)
	local missing = {}
	for _, one in ipairs(frames) do
		local there = bmd.fileexists(string.format("%s/%s.%04d.exr", folder, field, one.first + offset))
		missing[#missing + 1] = not there and one or nil
	end
	return missing
end

-- What a preview reads, as spans of one frame. Multiples of one step, so that the next finds most of them exported.
local function neighbours(node, context, painted)
	local now, reach = nodes.now(node), node.panel:GetInput("preview_reach") or INSTALL.preview_reach
	local near, step = span.clipped(span.new(now - reach, now + reach), context), math.ceil(reach / INSTALL.preview_steps)
	local all, clean = {}, {}
	for frame = near.first, near.last do
		local is_clean = span.any_has(painted, frame)
		all[#all + 1] = (frame == now or is_clean or frame % step == 0) and span.new(frame, frame) or nil
		clean[#clean + 1] = is_clean and all[#all] or nil
	end
	return all, clean
end

-- Previews share exports, filed under their fingerprint. A render exports afresh: files upstream may have changed.
local function add_export(plan, field, role, spans)
	local node, take = plan.node, plan.take
	local source = nodes.source(node, role)
	local channel = role ~= "plate" and role ~= "clean" and nodes.channel(node, role) or nil
	local folder = host.mapped(node.comp, take.folder) .. "/" .. field
	if take.role == "preview" and role ~= "clean" then
		local plate = fingerprint.upstream(node.comp, nodes.source(node, "plate"))
		local own = role == "plate" and "" or fingerprint.upstream(node.comp, source)
		local digest = fingerprint.digest({ node.panel:GetData("drcn_exports_id"), plate, own, take.offset, channel })
		table.insert(plan.shared, folder_for(node, field, digest))
		folder = host.mapped(node.comp, plan.shared[#plan.shared])
		spans = not_yet_in(folder, field, spans, take.offset)
	end
	plan.order[field] = string.format("%s/%s.####.exr", folder, field)
	plan.order.exports = (plan.order.exports and plan.order.exports .. "," or "") .. field
	table.insert(plan.exports, { source = source, folder = folder, spans = spans, channel = channel })
	for _, frames in ipairs(channel and {} or spans) do
		plan.colour_frames = plan.colour_frames + span.count(frames)
	end
end

local function add_controls(plan, names)
	for name, value in pairs(nodes.values(plan.node, names)) do
		plan.order[name] = value
	end
end

local function need_matte(node)
	return nodes.source(node, "matte") or fail("Connect a mask or an image to the Matte input.")
end

local function plan_track(plan)
	local node = plan.node
	local _, cut = host.ranges(node.comp)
	local context = context_of(node, cut)
	need_matte(node)
	add_controls(plan, INSTALL.track_controls)
	plan.order.context = span.text(context, plan.take.offset)
	plan.order.output = plan.order.take .. "/tracked/tracked.####.exr"
	add_export(plan, "plate", "plate", { context })
	add_export(plan, "shapes", "matte", listed_within(node, "shape_frames", "Shape frame", context))
end

local function same_numbering(take, other, remedy)
	return take.offset == other.offset or fail("The clip was trimmed since. %s", remedy)
end

local function plan_inpaint(plan, action)
	local node, take, order = plan.node, plan.take, plan.order
	local clip, cut = host.ranges(node.comp)
	local frames = action == "preview" and span.new(nodes.now(node), nodes.now(node))
		or action ~= "clean_clip" and span.parse(node.panel:GetInput("frames"), "Frames")
		or cut
	local context = context_of(node, frames)
	if not span.within(frames, context) then
		fail("Cannot render %s: the context is %s.", span.text(frames), span.text(context))
	end
	local painted = listed_within(node, "clean_frames", "Clean frame", context)
	if (#painted > 0) ~= (nodes.source(node, "clean") ~= nil) then
		fail("The Clean input and the Clean Frames list go together. Give both, or neither.")
	end
	local kept = take.role == "result" and node.panel:GetInput("keep_rest") == 1 and node.panel:GetData("drcn_result")
	local read = { context }
	if action == "preview" then
		read, painted = neighbours(node, context, painted)
		local numbers = {}
		for index, one in ipairs(read) do
			numbers[index] = one.first + take.offset
		end
		order.neighbours = table.concat(numbers, ",")
	elseif action == "clean_clip" then -- the handles too
		frames = context
	elseif kept and not span.within(span.clipped(kept, clip), frames) then
		local remedy = "Render all of it, or turn off Keep Other Frames."
		same_numbering(take, span.within(kept, clip) and kept or {}, remedy)
		order.earlier = host.mapped(node.comp, kept.folder) .. "/clean/clean.####.exr"
	end
	local whole = order.earlier and span.union(frames, kept) or frames

	add_controls(plan, INSTALL.controls)
	add_controls(plan, action == "submit" and INSTALL.farm_controls or {})
	order.frames, order.context = span.text(frames, take.offset), span.text(context, take.offset)
	order.output, order.matte_channel = order.take .. "/clean/clean.####.exr", "A"
	plan.colour_frames = span.count(whole)
	add_export(plan, "plate", "plate", order.earlier and { span.union(context, whole) } or read)
	local tracked = nodes.tracked(node)
	if tracked then
		same_numbering(take, span.within(context, tracked) and tracked or {}, "Track the matte again.")
		order.matte = host.mapped(node.comp, tracked.folder) .. "/tracked/tracked.####.exr"
	elseif need_matte(node) then
		add_export(plan, "matte", "matte", read)
	end
	for _, role in ipairs({ "holdout", "surface" }) do
		if nodes.source(node, role) then
			add_export(plan, role, role, read)
			order[role .. "_channel"] = "A"
		end
	end
	if #painted > 0 then
		add_export(plan, "clean_frames", "clean", painted)
	end
end

-- Checks all that it can, and writes nothing.
function takes.plan(node, action)
	local plate = nodes.source(node, "plate") or fail("Connect a plate to the node.")
	-- Handles can lie before comp frame 0, and a Loader does not count files from below zero.
	local start = host.ranges(node.comp).first
	local take = { role = ROLES[action], offset = start < 0 and 10 ^ #tostring(-start) * 10 or 0 }
	take.folder = folder_for(node, take.role, new_id())
	local order = { action = action, take = host.mapped(node.comp, take.folder), offset = take.offset }
	local plan = { node = node, take = take, order = order, exports = {}, shared = {}, colour_frames = 0 }
	if action == "track" then
		plan_track(plan)
	else
		plan_inpaint(plan, action)
		take.made_from = nodes.made_from(node)
	end
	plan.gb = plan.colour_frames * host.pixels(node.comp, plate) * INSTALL.frame_bytes_per_pixel / 1e9
	plan.estimate = string.format("This take needs up to %.2f GB in %s.", plan.gb, order.take:match("^(.*)/"))
	return plan
end

function takes.export(plan)
	for _, export in ipairs(plan.exports) do
		if #export.spans > 0 then
			local plate = nodes.source(plan.node, "plate")
			host.export(plan.node.comp, export.source, plate, export.folder, export.spans, export.channel)
		end
	end
end

return takes
