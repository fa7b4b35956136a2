"""Drivers that locate and run external tools."""
