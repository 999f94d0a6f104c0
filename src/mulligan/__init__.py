"""Turn an agent's production failures into a regression gate."""
