"""The study of training input pipelines."""
