"""What analysis and filling both speak of: grids, pictures, traces, and the result of an analysis."""
