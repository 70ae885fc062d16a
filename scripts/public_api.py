"""Enumerate the public API: the exported names, and every type of ours that a public call returns."""

import annotationlib
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import clamix_widgets as cw
from clamix_widgets.widgets.view import Drawable

# Overridden or called by a view's author, never by a user. docs/architecture.md describes them.
VIEW_PROTOCOL = {"applies", "draw", "scene", "close"}
PROPERTY_TYPES = (property, cached_property)


@cache
def list_public_objects() -> tuple[Any, ...]:
    """List the exported functions and classes, followed by the classes that they return."""
    objects = [getattr(cw, name) for name in cw.__all__ if name != "datasets"]
    objects += [Drawable, *(getattr(cw.datasets, name) for name in cw.datasets.__all__)]
    classes_by_name = _index_classes()
    # The list grows while it is traversed, which makes the search transitive.
    for item in objects:
        callables = [member for _, member in iter_members(item)] if inspect.isclass(item) else [item]
        return_types = " ".join(map(get_return_annotation, callables))
        for name in re.findall(r"\w+", return_types):
            if name in classes_by_name and classes_by_name[name] not in objects:
                objects.append(classes_by_name[name])
    return tuple(objects)


def iter_members(cls: type) -> Iterator[tuple[str, Any]]:
    """Yield the public methods and properties that we define. Those that views inherit belong to `Drawable`."""
    is_widget = issubclass(cls, Drawable)
    members: dict[str, Any] = {}
    for owner in cls.__mro__[:1] if is_widget else reversed(cls.__mro__):
        if owner.__module__.startswith("clamix_widgets"):
            members |= {name: getattr(cls, name, None) for name in vars(owner) if not name.startswith("_")}
    for name, member in members.items():
        is_code = inspect.isroutine(member) or isinstance(member, PROPERTY_TYPES)
        # scikit-learn adds its own methods to each subclass, such as `set_fit_request`.
        is_hidden = name.endswith("_request") or (is_widget and name in VIEW_PROTOCOL)
        if is_code and not is_hidden and name not in getattr(cls, "__dataclass_fields__", ()):
            yield name, member


def is_exported(item: Any) -> bool:
    """Return whether users call `item` by name. Other public classes are only returned to them."""
    return item.__name__ in cw.__all__ or item.__name__ in cw.datasets.__all__


def get_signature(item: Any) -> inspect.Signature:
    """Return the signature of a function, property or constructor, with annotations as written, without `self`."""
    function = (
        item.__init__ if inspect.isclass(item) else getattr(item, "fget", None) or getattr(item, "func", item)
    )
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    return signature.replace(parameters=[p for p in signature.parameters.values() if p.name != "self"])


def get_return_annotation(item: Any) -> str:
    """Return the source text of the return annotation, or "" if there is none."""
    annotation = get_signature(item).return_annotation
    return "" if annotation is inspect.Signature.empty else annotation


def _index_classes() -> dict[str, type]:
    modules = [
        importlib.import_module(module.name)
        for module in pkgutil.walk_packages(cw.__path__, "clamix_widgets.")
        if not module.name.startswith("clamix_widgets.app")
    ]
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__
    }
