"""A strict stand-in for Resolve's project, media pool and timeline, and the Lua that scripts run in.

Methods in camel case are Resolve's, and a test holds them to its published stubs. The rest are for the tests.
"""

import re
import uuid
from pathlib import Path

import av
import numpy as np
from lupa import luajit21

from drcn_engine.files.sequence import find_sequence
from tests.resolve_plugin.standin import Comp, plain
from tests.shots import read_image

START = 86400
SANDBOX = "io, require, package, debug, os.execute, os.remove, os.rename, os.getenv = nil"
READ_SETTING = """
local constructors = setmetatable({ ordered = function() return function(t) return t end end }, {
    __index = function(_, name) return function(t) t.constructor = name return t end end })
return function(text) return setfenv(assert(loadstring("return " .. text)), constructors)() end
"""


class Fusion:
    def __init__(self, resolve):
        self.resolve, self.chosen_file = resolve, None

    def GetResolve(self):
        return self.resolve if self.resolve.project else None

    def MapPath(self, path):
        name, _, rest = path.partition(":")
        return f"{self.resolve.maps[name]}{rest}" if name in self.resolve.maps else path

    def RequestFile(self, folder, name, options):
        assert Path(folder).is_dir() and all(key.startswith("FReq") for key in plain(options))
        return self.chosen_file


class Resolve:
    def __init__(self, maps, media_folder):
        self.lua = luajit21.LuaRuntime(unpack_returned_tuples=True, attribute_handlers=(getattr, self._assign))
        self.maps, self.page, self.printed, self.on_wait = maps, "edit", [], lambda: None
        self.project, self.fusion, self.storage = Project(self, media_folder), Fusion(self), MediaStorage(self)
        self.read_setting = self.lua.execute(READ_SETTING)
        self.lua.globals().fusion, self.lua.globals().print = self.fusion, self.printed.append
        self.lua.globals().bmd = self.table(
            {
                "fileexists": lambda path: Path(path).exists(),
                "direxists": lambda path: Path(path).is_dir(),
                "createuuid": lambda: str(uuid.uuid4()),
                "readfile": lambda path: self.read_setting(Path(path).read_text(encoding="utf-8")),
                "wait": lambda seconds: self.on_wait(),
            }
        )

    @staticmethod
    def _assign(thing, name, value):
        assert isinstance(thing, Comp) and name == "CurrentTime"
        thing.CurrentTime = value

    def table(self, value):
        """As Resolve hands it to Lua: its lists have a key that is no index."""
        if isinstance(value, list):
            value = dict(enumerate(value, 1)) | {"__flags": 4194304}
        if not isinstance(value, dict):
            return value
        return self.lua.table_from({key: self.table(item) for key, item in value.items()})

    def sandbox(self):
        self.lua.execute(SANDBOX)

    def run_menu_script(self, file, comp=None):
        self.lua.globals().resolve, self.lua.globals().comp = self, comp
        self.lua.execute(Path(file).read_text(encoding="utf-8"))

    def GetProjectManager(self):
        return ProjectManager(self.project)

    def GetMediaStorage(self):
        return self.storage

    def GetCurrentPage(self):
        return self.page

    def OpenPage(self, name):
        assert name in ("edit", "fusion", "color")
        self.page = name


class MediaStorage:
    def __init__(self, resolve):
        self.resolve, self.volumes = resolve, []

    def GetMountedVolumeList(self):
        return self.resolve.table(self.volumes)


class ProjectManager:
    def __init__(self, project):
        self.project = project

    def GetCurrentProject(self):
        return self.project


class Project:
    def __init__(self, resolve, media_folder):
        self.resolve, self.timelines, self.pool = resolve, [], MediaPool(resolve)
        self.settings = {"projectMediaLocation": str(media_folder), "perfCacheClipsLocation": "CacheClip"}
        self.settings["colorScienceMode"] = "davinciYRGB"

    def GetSetting(self, name):
        return self.settings[name]

    def GetMediaPool(self):
        return self.pool

    def GetCurrentTimeline(self):
        return self.timelines[-1] if self.timelines else None

    def GetTimelineCount(self):
        return len(self.timelines)

    def GetTimelineByIndex(self, index):
        assert index >= 1
        return self.timelines[index - 1]


class MediaPoolItem:
    def __init__(self, resolve, path, frames):
        self.resolve, self.frames, self.mattes = resolve, frames, []
        self.properties = {"File Path": path, "Frames": str(len(frames)), "FPS": 24.0, "PAR": "Square"}
        self.properties |= {"Input Color Space": "Project", "Input LUT": "", "Data Level": "Auto"}

    def GetClipProperty(self, name=None):
        return self.properties.get(name, "") if name else self.resolve.table(self.properties)

    def SetClipProperty(self, name, value):
        assert name in self.properties and name not in ("File Path", "Frames")
        self.properties[name] = value
        return True


class MediaPool:
    def __init__(self, resolve):
        self.resolve, self.end_is_included = resolve, False

    def ImportMedia(self, entries):
        ((_, entry),) = plain(entries).items() if not isinstance(entries, list) else [(1, *entries)]
        if isinstance(entry, str):
            with av.open(entry) as movie:
                frames = [frame.to_ndarray(format="rgb24") / 255 for frame in movie.decode(video=0)]
            return self.resolve.table([MediaPoolItem(self.resolve, entry, frames)])
        assert entry.keys() == {"FilePath", "StartIndex", "EndIndex"}
        files, first, last = find_sequence(entry["FilePath"]).paths, entry["StartIndex"], entry["EndIndex"]
        path = re.sub(r"%04d(?=\.\w+$)", f"[{first:04d}-{last:04d}]", entry["FilePath"])
        frames = [read_image(files[number])[..., :3] for number in range(first, last + 1)]
        return self.resolve.table([MediaPoolItem(self.resolve, path, frames)])

    def GetClipMatteList(self, media):
        return self.resolve.table(media.mattes)

    def CreateEmptyTimeline(self, name):
        self.resolve.project.timelines.append(Timeline(self.resolve, name))
        return self.resolve.project.timelines[-1]

    def AppendToTimeline(self, entries):
        (entry,), timeline = plain(entries).values(), self.resolve.project.timelines[-1]
        assert entry.keys() <= {"mediaPoolItem", "startFrame", "endFrame", "mediaType", "trackIndex", "recordFrame"}
        media, track = entry["mediaPoolItem"], entry.get("trackIndex", 1)
        used = range(entry["startFrame"], entry["endFrame"] + self.end_is_included)
        item = TimelineItem(timeline, media, track, entry.get("recordFrame", START), used)
        overlaps = any(
            other.GetStart() < item.GetEnd() and item.GetStart() < other.GetEnd() for other in timeline.on(track)
        )
        if (
            overlaps
            or used[0] < 0
            or used[-1] >= len(media.frames)
            or track in timeline.locked
            or track > timeline.tracks
        ):
            return self.resolve.table([])
        timeline.items.append(item)
        return self.resolve.table([item])


class Timeline:
    def __init__(self, resolve, name):
        self.resolve, self.name, self.items, self.markers = resolve, name, [], {}
        self.tracks, self.locked, self.playhead = 1, set(), START

    def on(self, track):
        return [item for item in self.items if item.track == track]

    def GetName(self):
        return self.name

    def GetStartFrame(self):
        return START

    def GetStartTimecode(self):
        return "01:00:00:00"

    def SetCurrentTimecode(self, timecode):
        self.playhead = {"01:00:00:00": START}[timecode]

    def GetCurrentVideoItem(self):
        under = [item for item in self.items if item.GetStart() <= self.playhead < item.GetEnd()]
        return max(under, key=lambda item: item.track, default=None)

    def GetTrackCount(self, kind):
        return {"video": self.tracks}[kind]

    def AddTrack(self, kind):
        self.tracks = self.GetTrackCount(kind) + 1
        return True

    def GetIsTrackEnabled(self, kind, track):
        return 1 <= track <= self.GetTrackCount(kind)

    def GetIsTrackLocked(self, kind, track):
        return track in self.locked

    def GetItemListInTrack(self, kind, track):
        assert self.GetIsTrackEnabled(kind, track)
        return self.resolve.table(self.on(track))

    def DeleteClips(self, items, ripple):
        assert ripple is False
        self.items = [item for item in self.items if item not in plain(items).values()]

    def AddMarker(self, frame, colour, name, note, duration, data):
        assert 0 <= frame < START and colour in ("Blue", "Green", "Yellow", "Red") and duration == 1
        marker = {"color": colour, "name": name, "note": note, "customData": data}
        return self.markers.setdefault(frame, marker) is marker

    def GetMarkers(self):
        return self.resolve.table(self.markers | {"__flags": 4194304})

    def DeleteMarkerAtFrame(self, frame):
        return bool(self.markers.pop(frame))


class TimelineItem:
    def __init__(self, timeline, media, track, start, used):
        self.timeline, self.media, self.track, self.start, self.used = timeline, media, track, start, used
        self.comps, self.grade, self.speed, self.id = [], None, 1, str(uuid.uuid4())
        self.properties = {"ZoomX": 1.0, "Pan": 0.0}

    def pictures(self, handles=0):
        return np.stack(self.media.frames[self.used[0] - handles : self.used[-1] + 1 + handles])

    def GetName(self):
        return Path(self.media.properties["File Path"]).name

    def GetUniqueId(self):
        return self.id

    def GetMediaPoolItem(self):
        return self.media

    def GetStart(self):
        return self.start

    def GetEnd(self):
        return self.start + len(self.used)

    def GetDuration(self):
        return len(self.used)

    def GetLeftOffset(self):
        return self.used[0]

    def GetSourceStartFrame(self):
        return self.used[0] - 1  # it has been seen to be one off

    def GetSourceEndFrame(self):
        return self.used[0] + self.speed * len(self.used)

    def GetTrackTypeAndIndex(self):
        return self.timeline.resolve.table(["video", self.track])

    def GetProperty(self, name=None):
        return self.properties.get(name) if name else self.timeline.resolve.table(self.properties)

    def SetProperty(self, name, value):
        assert name in self.properties
        self.properties[name] = value

    def CopyGrades(self, items):
        for item in plain(items).values():
            item.grade = self.grade

    def AddFusionComp(self):
        left, frames = self.used[0], self.media.frames
        self.comps.append(Comp(self.timeline.resolve, range(-left, len(frames) - left), range(len(self.used)), self))
        alpha = np.ones(frames[0].shape[:2])
        self.comps[-1].add("MediaIn", lambda time: np.dstack([frames[time + left], alpha]).astype(np.float32))
        return self.comps[-1]

    def GetFusionCompCount(self):
        return len(self.comps)

    def GetFusionCompByIndex(self, index):
        assert index >= 1
        return self.comps[index - 1]
