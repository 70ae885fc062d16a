"""Every public function, class and member has a numpydoc docstring that agrees with its signature."""

import inspect

import pytest
from numpydoc.docscrape import NumpyDocString

from scripts.public_api import (
    PROPERTY_TYPES,
    get_return_annotation,
    get_signature,
    is_exported,
    iter_members,
    list_public_objects,
)


def find_docstring_errors(item, check_signature=True):
    if not (text := inspect.getdoc(item)):
        return ["no docstring"]
    docstring = NumpyDocString(text)
    if isinstance(item, PROPERTY_TYPES) or not check_signature:
        return []
    fields = {name.strip("* "): field for field in docstring["Parameters"] for name in field.name.split(",")}
    parameters = get_signature(item).parameters
    errors = [f"{name} is not documented" for name in parameters if name not in fields]
    errors += [
        f"{name} needs a type and a description"
        for name, field in fields.items()
        if not (field.type and field.desc)
    ]
    # A view takes its traits as keyword arguments.
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        errors += [f"{name} is not a parameter" for name in fields if name not in parameters]
    returns_value = not inspect.isclass(item) and get_return_annotation(item) != "None"
    if returns_value and not (docstring["Returns"] or docstring["Yields"]):
        errors.append("no Returns section")
    return errors


@pytest.mark.parametrize("item", list_public_objects(), ids=lambda item: item.__name__)
def test_docstrings_match_signatures(item):
    errors = {item.__name__: find_docstring_errors(item, check_signature=is_exported(item))}
    for name, member in iter_members(item) if inspect.isclass(item) else ():
        errors[name] = find_docstring_errors(member)
    assert not (failures := {name: messages for name, messages in errors.items() if messages}), str(failures)


def test_an_incomplete_docstring_is_reported():
    def scale(values: list, factor: float) -> list:
        """Scale values.

        Parameters
        ----------
        values : list
        offset : float
            Added afterwards.
        """

    assert find_docstring_errors(scale) == [
        "factor is not documented",
        "values needs a type and a description",
        "offset is not a parameter",
        "no Returns section",
    ]
