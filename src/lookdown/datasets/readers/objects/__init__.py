"""The formats that mark objects with boxes, outlines or points."""
