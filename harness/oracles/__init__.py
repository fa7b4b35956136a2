"""Oracles that check a result, by executing it or by inspecting its structure."""
