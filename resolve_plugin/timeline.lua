-- Cleans the clip under the playhead, and lays the result on the track above. The clip itself is never changed.
--
-- A timeline marker is the script's only window, since the free edition has no other. It shows progress, the command
-- or a failure; it remembers the take between runs; and deleting it cancels.

local timeline = {}
local POLL_S = 0.5
local OF_ANY_RESULT = { "FPS", "PAR", "Input LUT" }
local OF_THE_SAME_FORMAT = { "Input Color Space", "Input Gamma", "IDT", "Data Level", "Alpha mode" }
local SOURCE_FRAME_SLACK = 2 -- Resolve's source frames can each be one off

local function marker_of(clip)
	for frame, marker in pairs(clip.timeline:GetMarkers()) do
		local id, folder = (type(marker) == "table" and marker.customData or ""):match("^drcn (%S+) (.*)$")
		if id == clip.item:GetUniqueId() then
			return frame, folder
		end
	end
end

local function unmark(clip)
	local frame = marker_of(clip)
	return frame and clip.timeline:DeleteMarkerAtFrame(frame)
end

local function mark(clip, colour, name, note, folder)
	print(string.format("DRCN: %s. %s", name, note))
	unmark(clip)
	local data = string.format("drcn %s %s", clip.item:GetUniqueId(), folder or "")
	local start = clip.item:GetStart() - clip.timeline:GetStartFrame()
	for frame = start, start + clip.duration - 1 do -- a frame holds one marker
		if clip.timeline:AddMarker(frame, colour, "DRCN: " .. name, note, 1, data) then
			return true
		end
	end
end

local function node_of(item)
	local found = {}
	for index = 1, item:GetFusionCompCount() do
		for _, node in ipairs(nodes.all(item:GetFusionCompByIndex(index))) do
			found[#found + 1] = node
		end
	end
	if #found > 1 then
		fail("The clip has %d DRCN nodes, and the script takes its matte from one. Render them on the Fusion page.", #found)
	end
	return found[1]
end

local function order_from_node(clip, node)
	local _, cut = host.ranges(node.comp)
	if span.count(cut) ~= clip.duration then
		fail("The comp's render range is not the clip's. Reset it on the Fusion page.")
	end
	local plan, page = takes.plan(node, "clean_clip"), clip.resolve:GetCurrentPage()
	clip.resolve:OpenPage("fusion") -- where a comp is known to render
	local ok, problem = pcall(takes.export, plan)
	clip.resolve:OpenPage(page)
	plan.order.cut = span.text(cut, plan.take.offset)
	return ok and plan.order or error(problem, 0)
end

local function order_from_file(clip)
	local source = clip.media:GetClipProperty("File Path")
	local matte = clip.pool:GetClipMatteList(clip.media)
	matte = matte and #matte == 1 and matte[1] or fusion:RequestFile(source:match("^(.*[/\\])") or "", "", {
		FReqS_Title = "DRCN: choose the matte of " .. clip.item:GetName(),
		FReqB_SeqGather = true,
	})
	return {
		action = "clean_clip",
		take = string.format("%s/clip_%s", host.root(nil, ""), new_id()),
		plate = source,
		matte = (matte or "") ~= "" and fusion:MapPath(matte) or fail("Give the clip a DRCN node, or choose a matte."),
		source_frames = clip.media:GetClipProperty("Frames"),
		reach = INSTALL.reach,
	}
end

local function free_track(clip)
	local first, after = clip.item:GetStart(), clip.item:GetEnd()
	for track = clip.item:GetTrackTypeAndIndex()[2] + 1, clip.timeline:GetTrackCount("video") do
		local free = clip.timeline:GetIsTrackEnabled("video", track) and not clip.timeline:GetIsTrackLocked("video", track)
		for _, other in ipairs(clip.timeline:GetItemListInTrack("video", track)) do
			free = free and (other:GetEnd() <= first or other:GetStart() >= after)
		end
		if free then
			return track
		end
	end
	return clip.timeline:AddTrack("video") and clip.timeline:GetTrackCount("video") or fail("Could not add a track.")
end

-- Sources disagree on whether endFrame is the last frame or the one after it.
local function append(clip, media, head)
	local place = { mediaPoolItem = media, startFrame = head, mediaType = 1, recordFrame = clip.item:GetStart() }
	place.trackIndex = free_track(clip)
	for _, length in ipairs({ clip.duration, clip.duration - 1 }) do
		place.endFrame = head + length
		local laid = (clip.pool:AppendToTimeline({ place }) or {})[1]
		if laid and laid:GetDuration() == clip.duration then
			return laid
		elseif laid then
			clip.timeline:DeleteClips({ laid }, false)
		end
	end
	fail("Resolve would not lay the result on the timeline. It is in the media pool.")
end

-- Returns advice, if the colours could not be made to agree.
local function match_colour(clip, media, same_format)
	local original = clip.media:GetClipProperty()
	for _, names in ipairs({ OF_ANY_RESULT, same_format and OF_THE_SAME_FORMAT or nil }) do
		for _, name in ipairs(names) do
			if original[name] and original[name] ~= media:GetClipProperty(name) then
				media:SetClipProperty(name, original[name])
			end
		end
	end
	-- With colour management, Fusion works in linear light, and so its exports are.
	local managed = clip.project:GetSetting("colorScienceMode") ~= "davinciYRGB"
	if managed and not same_format and not media:SetClipProperty("Input Color Space", "Linear") then
		return "Set the result's input colour space to Fusion's, which is linear."
	end
end

local function lay(clip, outcome)
	local head = clip.item:GetLeftOffset() - outcome.source_index
	if head < 0 or head + clip.duration > outcome.last - outcome.first + 1 then
		fail("The clip was extended past the result. Run the script again.")
	end
	local files = outcome.movie and outcome.file
		or { FilePath = outcome.file, StartIndex = outcome.first, EndIndex = outcome.last }
	local media = (clip.pool:ImportMedia({ files }) or {})[1] or fail("Resolve could not import %s.", outcome.file)
	local advice = match_colour(clip, media, outcome.same_format)
	local laid = append(clip, media, head)
	clip.item:CopyGrades({ laid })
	for name, value in pairs(clip.item:GetProperty()) do -- sizing, cropping and opacity
		if laid:GetProperty(name) ~= value then
			laid:SetProperty(name, value)
		end
	end
	local notes = trimmed(outcome.message .. "\n" .. (advice or ""))
	unmark(clip)
	if notes ~= "" then
		mark(clip, "Green", "done", notes)
	end
	return laid
end

local function begin(clip)
	local span_in_source = clip.item:GetSourceEndFrame() - clip.item:GetSourceStartFrame()
	if math.abs(span_in_source - clip.duration + 0.5) > SOURCE_FRAME_SLACK then
		fail("The clip is retimed, or not at the timeline's frame rate. Use the DRCN node on the Fusion page.")
	end
	local node = node_of(clip.item)
	local order = node and order_from_node(clip, node) or order_from_file(clip)
	order.left, order.duration = clip.item:GetLeftOffset(), clip.duration
	if engine.can_start() and engine.execute("start", order) then
		clip.marked = mark(clip, "Blue", "cleaning", "Delete this marker to cancel.", order.take)
		return order.take
	end
	mark(clip, "Yellow", "run this in a terminal, then the script again", engine.command("run", order), order.take)
end

local function wait(clip, folder)
	local told
	while true do
		local state, message, outcome = engine.state(folder)
		if state == "done" then
			return outcome
		elseif state == "failed" then
			fail("%s", message)
		elseif clip.marked and not marker_of(clip) then
			engine.execute("cancel", { take = folder })
			return print("DRCN: cancelled.")
		elseif message ~= told then
			told = message
			print("DRCN: " .. message)
		end
		bmd.wait(POLL_S)
	end
end

local function clean(clip)
	if not clip.media then
		fail("This item has no media to clean.")
	end
	local _, folder = marker_of(clip)
	if (folder or "") == "" then
		folder = begin(clip)
		local outcome = folder and wait(clip, folder)
		return outcome and lay(clip, outcome)
	end
	local state, message, outcome = engine.state(folder)
	if state == "failed" then
		fail("%s", message)
	elseif state ~= "done" then
		print("DRCN: " .. message .. " Delete the marker to begin again.")
	end
	return outcome and lay(clip, outcome)
end

-- Returns the new timeline item, once there is one.
function timeline.clean(resolve)
	local project = resolve:GetProjectManager():GetCurrentProject()
	local clip = { resolve = resolve, project = project, pool = project:GetMediaPool() }
	clip.timeline = project:GetCurrentTimeline()
	clip.item = clip.timeline and clip.timeline:GetCurrentVideoItem() or fail("Put the playhead over a clip first.")
	clip.duration, clip.media = clip.item:GetDuration(), clip.item:GetMediaPoolItem()
	local ok, laid = pcall(clean, clip)
	if not ok then
		mark(clip, "Red", "failed", tostring(laid))
	end
	return ok and laid or nil
end

return timeline
