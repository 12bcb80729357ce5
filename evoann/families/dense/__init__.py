"""Dense networks: layers of units, each fed by all of the layer below."""
