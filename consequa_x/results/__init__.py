"""The main job from Python: `audit` logs, or `load` what was saved."""
