"""How the ground moves from one frame to the next."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.core.boxes import Corners
from lookdown.imagery.georeference import Floats
from lookdown.perceive.alignment.ties import projected

Grey = NDArray[np.uint8]
_FEWEST = 15
_CHANGED, _CHANGED_PIXELS = 28, 10


def motion(before: Grey, after: Grey, guess: Floats) -> Floats | None:
    """The homography between them, by optical flow from where `guess` points. None if the ground is lost."""
    small = cv2.pyrDown(before)
    found = cv2.goodFeaturesToTrack(small, 200, 0.005, max(small.shape) / 30)
    if found is None or len(found) < _FEWEST:
        return None
    here = 2 * found.reshape(-1, 2).astype(np.float32)
    there, followed, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        here,
        projected(guess, here.astype(float)).astype(np.float32),
        winSize=(15, 15),
        maxLevel=4,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    kept = followed.ravel() > 0
    if kept.sum() < _FEWEST:
        return None
    matrix, fitting = cv2.findHomography(here[kept], there[kept], cv2.USAC_DEFAULT, 1.0)
    if matrix is None or fitting.sum() < max(_FEWEST, 0.25 * kept.sum()):
        return None
    return np.asarray(matrix, float) if 0.5 < np.linalg.det(matrix[:2, :2]) < 2 else None


def share_new(matrix: Floats, view: Grey) -> float:
    """Of the ground in view before or after this motion, whichever is more, that the other does not show."""
    frame = shapely.box(0, 0, *view.shape[::-1])
    earlier = shapely.multipoints(projected(matrix, shapely.get_coordinates(frame))).convex_hull
    return float(1 - frame.intersection(earlier).area / max(frame.area, earlier.area))


def has_changed(before: Grey, after: Grey, matrix: Floats, explained: Corners) -> bool:
    """Something has moved on the ground that both show, outside the `explained` boxes."""
    moved = cv2.warpPerspective(
        before, matrix, after.shape[::-1], after.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
    difference = cv2.blur(moved.astype(np.int16) - after, (5, 5))
    for x1, y1, x2, y2 in (explained + np.array([-5, -5, 5, 5])).round().clip(0).astype(int).tolist():
        difference[y1:y2, x1:x2] = 0
    return bool(np.count_nonzero(abs(difference) > _CHANGED) >= _CHANGED_PIXELS)
