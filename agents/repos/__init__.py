"""Mirrors of repositories, and the checkout that each task gets."""
