"""The pass registry, the pipeline parser, and the driver that runs a pipeline."""
