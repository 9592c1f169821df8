"""Compiled loops: arrays in, arrays out. No pandas, IDs or data files."""
