"""Fetching and loading the model."""

import contextlib
import importlib.util
import json
import os
import re
import textwrap
from pathlib import Path

import torch

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.matte.model import Model

DEFAULT_MODEL = "facebook/sam2.1-hiera-tiny"
DEFAULT_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
FILES = ["config.json", "model.safetensors"]


class ModelUnavailable(DrcnError):
    """The extra is not installed, or the hub did not give the model."""


def load_model(folder: Path, size: int, device: torch.device) -> Model:
    """The model for pictures of `size` pixels a side, which is a multiple of 32."""
    from safetensors import SafetensorError
    from transformers import Sam2VideoConfig, Sam2VideoModel
    from transformers.utils import logging

    remedy = f"Give --model a folder with the {' and '.join(FILES)} of {DEFAULT_MODEL}"
    with contextlib.ExitStack() as quiet:
        quiet.callback(logging.set_verbosity, logging.get_verbosity())
        if logging.is_progress_bar_enabled():
            quiet.callback(logging.enable_progress_bar)
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            if json.loads((folder / "config.json").read_bytes()).get("model_type") != "sam2_video":
                raise InputError(f"{folder} is not a SAM 2 video model. {remedy}.")
            config = Sam2VideoConfig.from_pretrained(folder)
            config.image_size = config.prompt_encoder_config.image_size = size
            config.memory_attention_rope_feat_sizes = [size // 16] * 2
            network, report = Sam2VideoModel.from_pretrained(
                folder, config=config, dtype="float32", use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(f"Cannot load the model in {folder} ({_in_brief(error)}). {remedy}.") from None
    if report["missing_keys"]:  # transformers would carry on with random ones
        raise InputError(f"The model in {folder} lacks {len(report['missing_keys'])} of its weights. {remedy}.")
    return Model(network.to(device))


def model_folder(model: str | os.PathLike[str] | None = None) -> Path:
    """`model` is a folder, or a name on the Hugging Face hub, which is asked only if its cache lacks the files."""
    if not importlib.util.find_spec("transformers"):
        raise ModelUnavailable('drcn matte needs the package transformers. Run: pip install "drcn[matte]"')
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    name = os.fspath(model or DEFAULT_MODEL)
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    revision = DEFAULT_REVISION if name == DEFAULT_MODEL else None
    try:
        with contextlib.suppress(OSError):
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=FILES, local_files_only=True))
        if all((folder / file).is_file() for file in FILES):
            return folder
        return Path(snapshot_download(name, revision=revision, allow_patterns=FILES))
    except HFValidationError:
        raise InputError(f"--model {name} is neither a folder nor a name on the hub. Check the path.") from None
    except Exception as error:  # its HTTP library's errors share no base with its own
        raise ModelUnavailable(
            f"Cannot fetch {name} ({_in_brief(error)}). On a machine with a network, run "
            f"`hf download {name} --local-dir sam2`, copy that folder here, and give --model sam2."
        ) from None


def _in_brief(error: Exception) -> str:
    sentence = re.split(r"\n|\. ", str(error).strip())[0].rstrip(".")
    return textwrap.shorten(sentence, 160, placeholder="...") or type(error).__name__
