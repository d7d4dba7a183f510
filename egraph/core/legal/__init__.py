"""Legalisation: keeping a result within what a machine or a notation can compute."""
