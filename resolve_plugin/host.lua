-- Stock tools, folders and the project: what needs no DRCN node.

local host = {}
local BLACK, WHITE = 15, 16 -- sources of a ChannelBoolean
local FOREGROUND = { R = 0, G = 1, B = 2, A = 3 }
local NO_DIALOG = 524288

-- Nil in Fusion Studio.
function host.project()
	local ok, project = pcall(function()
		return (resolve or fusion:GetResolve()):GetProjectManager():GetCurrentProject()
	end)
	return ok and project or nil
end

local function is_full(path)
	return path:match("^/") or path:match("^%a:/")
end

local function slashed(path)
	return (trimmed(path):gsub("\\", "/"):gsub("/+$", ""))
end

-- The real path of one that may start with a path map.
function host.mapped(comp, path)
	return slashed((comp or fusion):MapPath(path))
end

function host.comp_folder(comp)
	return slashed(comp:GetAttrs().COMPS_FileName):match("^(.*)/[^/]+$")
end

-- Never the documents folder, which is often synced to a cloud.
local function default_root(comp)
	if comp and host.comp_folder(comp) then
		return "Comp:/drcn"
	end
	local project = host.project() or fail("Save the comp, or set Folder on the Takes page.")
	for _, setting in ipairs({ "projectMediaLocation", "perfCacheClipsLocation" }) do
		local folder = slashed(project:GetSetting(setting) or "")
		if is_full(folder) then
			return folder .. "/drcn"
		end
	end
	-- A cache location that is not a full path lies in the first media storage.
	local storage = (resolve or fusion:GetResolve()):GetMediaStorage():GetMountedVolumeList()[1]
	return slashed(storage or fail("The project has no media folder. Set one, or Folder on the Takes page.")) .. "/drcn"
end

-- A path map stays in it, so that Loaders follow the comp when it moves.
function host.root(comp, chosen)
	local root = slashed(chosen) ~= "" and slashed(chosen) or default_root(comp)
	if not is_full(host.mapped(comp, root)) then
		fail("Set Folder to a full path. Now it is '%s'.", root)
	end
	return root
end

-- The frames that the clip has, and those of the cut.
function host.ranges(comp)
	local attrs = comp:GetAttrs()
	local clip = span.new(attrs.COMPN_GlobalStart, attrs.COMPN_GlobalEnd)
	return clip, span.new(attrs.COMPN_RenderStart, attrs.COMPN_RenderEnd)
end

-- A tool that has not rendered yet has no size.
function host.pixels(comp, output)
	local attrs = output:GetTool():GetAttrs()
	local width = attrs.TOOLI_ImageWidth or comp:GetPrefs("Comp.FrameFormat.Width")
	return width * (attrs.TOOLI_ImageHeight or comp:GetPrefs("Comp.FrameFormat.Height"))
end

-- `keep` says whether the step stays in the history.
function host.one_undo(comp, name, keep, work)
	comp:StartUndo(name)
	local ok, problem = pcall(work)
	comp:EndUndo(keep)
	return ok or error(problem, 0)
end

-- Tools are added under the lock, or Fusion opens a file dialog, and set outside it, or Resolve ignores the values.
function host.add_tool(comp, id, x, y)
	comp:Lock()
	local tool = comp:AddTool(id, x or 0, y or 0)
	comp:Unlock()
	return tool or fail("Fusion could not add a %s.", id)
end

local function all_channels(tool, source)
	for _, channel in ipairs({ "ToRed", "ToGreen", "ToBlue", "ToAlpha" }) do
		tool:SetInput(channel, source)
	end
	return tool
end

-- Renders an image or a mask to folder/export.####.exr through temporary tools. A `channel` goes into all four.
function host.export(comp, output, plate, folder, spans, channel)
	local _, cut = host.ranges(comp)
	local temporary = {}
	local function add(id, socket, source)
		local tool = host.add_tool(comp, id)
		table.insert(temporary, 1, tool)
		tool:ConnectInput(socket, source)
		return tool
	end
	local function save()
		local source = output
		if output:GetAttrs().OUTS_DataType == "Mask" then -- it has no size of its own, so paint it over the plate
			local black = all_channels(add("ChannelBoolean", "Background", plate), BLACK)
			source = all_channels(add("ChannelBoolean", "Background", black), WHITE)
			source:ConnectInput("EffectMask", output)
		elseif channel then
			source = all_channels(add("ChannelBoolean", "Background", output), FOREGROUND[channel])
			source:ConnectInput("Foreground", output)
		end
		local saver = add("Saver", "Input", source)
		saver:SetInput("Clip", folder .. "/export.0000.exr")
		saver:SetInput("OutputFormat", "OpenEXRFormat")
		saver:SetInput("CreateDir", 1)
		saver:SetInput("OpenEXRFormat.Depth", 2) -- float
		saver:SetInput("OpenEXRFormat.Compression", 3) -- ZIP
		saver:SetInput("OpenEXRFormat.AlphaEnable", 1)
		for _, frames in ipairs(spans) do
			local options = { Tool = saver, Start = frames.first, End = frames.last, HiQ = true, Wait = true }
			options.RenderFlags = NO_DIALOG
			if not comp:Render(options) then
				fail("The export to %s failed or was cancelled. See the Console.", folder)
			end
		end
	end
	host.one_undo(comp, "DRCN export", false, function()
		local ok, problem = pcall(save)
		for _, tool in ipairs(temporary) do
			tool:Delete()
		end
		comp:SetAttrs({ COMPN_RenderStart = cut.first, COMPN_RenderEnd = cut.last })
		return ok or error(problem, 0)
	end)
end

-- Changing Clip resets the range, and GlobalIn may never pass GlobalOut.
function host.set_clip(loader, file, frames)
	loader:SetInput("Clip", file)
	loader:SetInput("GlobalOut", math.max(frames.last, loader:GetInput("GlobalOut")))
	loader:SetInput("GlobalIn", frames.first)
	loader:SetInput("GlobalOut", frames.last)
	loader:SetInput("ClipTimeStart", 0)
	loader:SetInput("ClipTimeEnd", frames.last - frames.first)
	loader:SetInput("HoldFirstFrame", 0)
	loader:SetInput("HoldLastFrame", 0)
	loader:SetInput("MissingFrames", 0) -- fail
end

-- The comp's tools of one kind, those in groups included, whether or not Fusion lists them.
function host.tools(comp, id)
	local pending, seen, found = comp:GetToolList(false), {}, {}
	for _, tool in ipairs(pending) do
		if not seen[tool.Name] then
			seen[tool.Name] = true
			found[#found + 1] = tool.ID == id and tool or nil
			local is_group = tool.ID == "GroupOperator" or tool.ID == "MacroOperator"
			for _, child in ipairs(is_group and tool:GetChildrenList() or {}) do
				pending[#pending + 1] = child
			end
		end
	end
	return found
end

-- The files of every Loader in the comp, and in every other comp of the project, as one text.
function host.loaded_files(comp)
	local files = {}
	local function note(other)
		for _, loader in ipairs(host.tools(other, "Loader")) do
			files[#files + 1] = slashed(loader:GetInput("Clip"))
		end
	end
	note(comp)
	local project = host.project()
	for index = 1, project and project:GetTimelineCount() or 0 do
		local timeline = project:GetTimelineByIndex(index)
		for track = 1, timeline:GetTrackCount("video") do
			for _, item in ipairs(timeline:GetItemListInTrack("video", track)) do
				for version = 1, item:GetFusionCompCount() or 0 do
					note(item:GetFusionCompByIndex(version))
				end
			end
		end
	end
	return table.concat(files, "\n")
end

return host
