"""Processes that start at once, being forked from one that has done the imports."""

import multiprocessing

_LOADED = (
    "cli.app datasets.build evaluate.verbs evaluate.predict.predicting imagery.raster models.general.remote"
    " web.verbs web.overviews web.reviews.checks train.verbs train.recipes.adapter train.recipes.head"
)
CONTEXT = multiprocessing.get_context("forkserver")
# A process has one fork server, so all tests share this list.
CONTEXT.set_forkserver_preload(
    [
        "matplotlib.figure",
        "matplotlib.backends.backend_svg",
        *(f"lookdown.{name}" for name in _LOADED.split()),
    ]
)
