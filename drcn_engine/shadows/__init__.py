"""Finds the shadow of the object in the matte, for `--shadows remove`."""

from drcn_engine.shadows.unshadowed import Unshadowed

__all__ = ["Unshadowed"]
