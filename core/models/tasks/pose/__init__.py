"""People with COCO's 17 joints."""
