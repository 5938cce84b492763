"""Annotated frames, charts, heatmap images, blurring and video output."""
