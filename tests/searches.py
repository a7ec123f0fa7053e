"""Searches the scratch store from the command line."""

from tests.clients import cli_json


def found(*arguments):
    return cli_json("search", *arguments)["hits"]


def snippets(*arguments):
    return [hit["snippet"] for hit in found(*arguments)]
