"""Choosing how to encode a movie: as its source was, where the container allows."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import PurePath

import av
from av.video.reformatter import ChromaLocation, ColorRange

from drcn_engine.errors import InputError
from drcn_engine.movies.colour import BT709, IDENTITY, Colour, Layout
from drcn_engine.movies.probe import Video
from drcn_engine.orientation import UPRIGHT


@dataclass(frozen=True)
class Container:
    muxer: str
    codecs: tuple[str, ...]  # that it takes from a source
    fallback: tuple[str, str]  # the codecs for other sources of 8 bits, and of more
    sound: str  # a pattern for the sound codecs that it takes
    sound_fallback: str
    options: Mapping[str, str] = field(default_factory=dict)
    tag_prefix: str = ""  # of the tags that it lets us name
    tag_encoding: str = "utf-8"
    tags_come_last: bool = False


_MATROSKA = {"write_crc32": "0"}  # the seal is written into the finished file, and checks more
_MP4 = Container(
    "mp4",
    ("h264", "hevc", "av1", "vp9"),
    ("h264", "hevc"),
    r"aac|mp3|e?ac3|alac|flac|opus|pcm_[sf](16|24|32)[lb]e",
    "aac",
    {"movflags": "use_metadata_tags+faststart"},
)
CONTAINERS = {
    ".mov": Container(
        "mov",
        ("prores", "dnxhd", "h264", "hevc"),
        ("prores", "prores"),
        r"aac|mp3|e?ac3|alac|pcm_[sf]\d+[lb]e",
        "pcm_s24le",
        {"movflags": "use_metadata_tags"},
        tags_come_last=True,
    ),
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mkv": Container(
        "matroska",
        ("prores", "dnxhd", "h264", "hevc", "ffv1", "av1", "vp9"),
        ("ffv1", "ffv1"),
        r"aac|mp[23]|e?ac3|dts|alac|flac|opus|vorbis|pcm_(s\d+[lb]e|f32le|u8)",
        "flac",
        _MATROSKA,
    ),
    ".webm": Container("webm", ("vp9", "av1"), ("vp9", "av1"), r"opus|vorbis", "libopus", _MATROSKA),
    ".mxf": Container(
        "mxf", ("dnxhd", "prores"), ("dnxhd", "dnxhd"), r"pcm_s(16|24)le", "pcm_s24le", {}, "comment_", "utf-16-le"
    ),
}

# The lossy ones are set well above a camera's quality, since the whole picture is encoded a second time.
_ENCODERS: dict[str, tuple[str, str, dict[str, str]]] = {
    "prores": ("ProRes", "prores_aw", {"vendor": "apl0"}),
    "dnxhd": ("DNxHR", "dnxhd", {}),
    "h264": ("H.264", "libx264", {"crf": "12", "preset": "faster"}),
    "hevc": ("HEVC", "libx265", {"crf": "12", "preset": "superfast", "x265-params": "log-level=none"}),
    "ffv1": ("FFV1", "ffv1", {"level": "3", "g": "1"}),
    "vp9": ("VP9", "libvpx-vp9", {"crf": "12", "b": "0", "cpu-used": "4", "row-mt": "1"}),
    "av1": ("AV1", "libsvtav1", {"crf": "12", "preset": "9"}),
}
_FOR_DELIVERY = ("h264", "hevc", "vp9", "av1")
_PRORES_PROFILES = ("Proxy", "LT", "Standard", "HQ", "4444", "XQ")  # in the encoder's order
_SMALLEST = {"dnxhd": (120, 256), "hevc": (16, 16), "av1": (64, 64)}  # (H, W)
_MXF_RATES = [Fraction(rate) for rate in (24, 25, 30, 48, 50, 60, "24000/1001", "30000/1001", "60000/1001")]


@dataclass(frozen=True)
class Encoder:
    container: Container
    codec: str
    name: str  # FFmpeg's encoder
    options: Mapping[str, str]
    colour: Colour
    pixel_format: str  # the layout's, unless the encoder wants it packed

    def __str__(self) -> str:
        return f"{self.colour.layout.bits}-bit {title_of(self.codec)}"


def title_of(codec: str) -> str:
    return _ENCODERS[codec][0] if codec in _ENCODERS else codec


def choose_encoder(source: Video, output: PurePath) -> Encoder:
    """Raises InputError where a file of this name cannot hold the source."""
    if output.suffix.lower() not in CONTAINERS:
        raise InputError(f"Cannot write {output}. End a movie's name in one of {', '.join(CONTAINERS)}.")
    container, layout = CONTAINERS[output.suffix.lower()], source.colour.layout
    deep = layout.bits > 8
    kept = source.codec in container.codecs and (not deep or any(o.bits > 8 for o in _layouts_of(source.codec)))
    codec = source.codec if kept else container.fallback[deep]
    _check_fit(source, codec, container, output)
    _, name, options = _ENCODERS[codec]

    if codec in _FOR_DELIVERY and not kept:  # what players can be relied on to show
        layout = Layout.holding("yuv420p10le" if deep else "yuv420p")
    if codec in _FOR_DELIVERY and layout.has_alpha:  # listed by x265, but only special builds take it
        layout = Layout.holding(layout.name.replace("yuva", "yuv"))
    if codec in _FOR_DELIVERY and any(
        px % step for px, step in zip(source.colour.size, layout.chroma_step, strict=True)
    ):
        layout = replace(layout, chroma_step=(1, 1))
    if codec == "prores" and source.colour.size[1] % 2:  # only the slower encoder takes it, and rightly only as 4444
        name, layout = "prores_ks", replace(layout, chroma_step=(1, 1))
    if layout.name in ("gbrp", "gbrap") and codec in ("h264", "ffv1"):
        name, pixel_format = "libx264rgb" if codec == "h264" else name, "bgra" if layout.has_alpha else "bgr0"
    else:
        layout = _nearest(layout, _layouts_of(codec))
        pixel_format = layout.name
    options = options | _profile(source, codec, layout) | _hdr_options(source, codec, options)
    return Encoder(container, codec, name, options, _tagged(source.colour, layout, codec), pixel_format)


def for_browsers(source: Video) -> Encoder:
    """8-bit 4:2:0 H.264 with its index first. The source has even sides."""
    colour = _tagged(source.colour, Layout.holding("yuv420p"), "h264")
    return Encoder(_MP4, "h264", "libx264", {"crf": "20", "preset": "superfast"}, colour, "yuv420p")


def _check_fit(source: Video, codec: str, container: Container, output: PurePath) -> None:
    (height, width), (least_height, least_width) = source.colour.size, _SMALLEST.get(codec, (1, 1))
    is_standard, problem = source.timeline.rate in _MXF_RATES and source.timeline.is_steady, ""
    if height < least_height or width < least_width:
        problem = f"{title_of(codec)} needs at least {least_width}x{least_height} pixels"
    elif container.muxer == "mxf" and not (is_standard and source.orientation == UPRIGHT):
        problem = "MXF needs an upright picture at a steady, standard frame rate"
    if problem:
        raise InputError(f"Cannot write {output}: {problem}. Choose another kind of movie, or write frames.")


def _layouts_of(codec: str) -> list[Layout]:
    names = [format.name for format in av.Codec(_ENCODERS[codec][1], "w").video_formats or ()]
    usable = (name for name in names if not any(word in name for word in ("f16", "f32", "bayer")))
    return [layout for name in usable if (layout := Layout.holding(name)).name == name]


def _nearest(wanted: Layout, layouts: list[Layout]) -> Layout:
    """The one that loses least, and then adds least."""

    def cost(layout: Layout) -> tuple[object, ...]:
        area, wanted_area = (each.chroma_step[0] * each.chroma_step[1] for each in (layout, wanted))
        losses = layout.is_grey > wanted.is_grey, layout.has_alpha != wanted.has_alpha, area > wanted_area
        changes = layout.is_rgb != wanted.is_rgb, layout.chroma_step != wanted.chroma_step, layout.bits
        return *losses, max(wanted.bits - layout.bits, 0), *changes, layout.name != wanted.name

    return min(layouts, key=cost)


def _tagged(source: Colour, layout: Layout, codec: str) -> Colour:
    """The source's tags, changed only as far as the new layout needs."""
    if layout.is_rgb:
        return replace(source, layout=layout, matrix=source.matrix if source.layout.is_rgb else IDENTITY)
    if source.layout.is_rgb:
        return replace(source, layout=layout, matrix=BT709, range=ColorRange.MPEG, siting=ChromaLocation.LEFT)
    if codec == "dnxhd" and source.assumed_matrix != BT709:  # FFmpeg's encoder marks every frame as Rec. 709
        source = replace(source, matrix=BT709)
    if source.is_full_range:  # ProRes and DNxHR have no full range
        return replace(
            source, layout=layout, range=ColorRange.MPEG if codec in ("prores", "dnxhd") else ColorRange.JPEG
        )
    return replace(source, layout=layout)


def _profile(source: Video, codec: str, layout: Layout) -> dict[str, str]:
    full_chroma = layout.chroma_step == (1, 1)
    if codec == "prores":
        kept = source.profile in (_PRORES_PROFILES[4:] if full_chroma else _PRORES_PROFILES[:4])
        return {"profile": str(_PRORES_PROFILES.index(source.profile if kept else "4444" if full_chroma else "HQ"))}
    if codec == "dnxhd":
        kept = source.profile in ("DNXHR LB", "DNXHR SQ")
        eight_bit = source.profile.lower().replace(" ", "_") if kept else "dnxhr_hq"
        return {"profile": "dnxhr_444" if full_chroma else "dnxhr_hqx" if layout.bits > 8 else eight_bit}
    return {}


def _hdr_options(source: Video, codec: str, options: Mapping[str, str]) -> dict[str, str]:
    """HDR10's static metadata, in the encoders' own notation."""
    if codec not in ("h264", "hevc") or not source.hdr:
        return {}
    key, display_key, light_key = (
        ("x265-params", "master-display", "max-cll") if codec == "hevc" else ("x264-params", "mastering-display", "cll")
    )
    settings = [options[key]] if key in options else []
    if display := source.hdr.get("MASTERING_DISPLAY_METADATA"):
        ratios = [top / (bottom or 1) for top, bottom in struct.iter_unpack("2i", display[:80])]
        rx, ry, gx, gy, bx, by, wx, wy = (round(ratio * 50000) for ratio in ratios[:8])
        darkest, brightest = (round(nits * 10000) for nits in ratios[8:])
        settings.append(f"{display_key}=G({gx},{gy})B({bx},{by})R({rx},{ry})WP({wx},{wy})L({brightest},{darkest})")
    if light := source.hdr.get("CONTENT_LIGHT_LEVEL"):
        settings.append("{}={},{}".format(light_key, *struct.unpack("2I", light[:8])))
    return {key: ":".join(settings)}
