"""Live views: controls and bqplot marks. Their numbers come from the layers below."""
