"""The Datasets page's tasks, as its address names them."""

PREVIEW, ACTIONS, CONVERT = "Preview a dataset", "Prepare action videos", "Convert a folder"
