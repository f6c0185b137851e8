"""Caption scores that agree with the COCO scorer's, and need no Java or downloaded data."""
