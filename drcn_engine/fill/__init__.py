"""For each batch of tiles: warp, relight, merge, restore detail, hide seams, and regrain."""
