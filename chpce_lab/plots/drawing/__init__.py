"""The parts that figures are made of: canvas, panels, axes and points."""
