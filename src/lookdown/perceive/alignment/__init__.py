"""Aligns pictures of one place by their pixels: the photos of a survey, the frames of a video, two dates."""
