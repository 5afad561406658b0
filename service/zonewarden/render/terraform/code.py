"""Reads Terraform's files, and gathers the blocks of a module."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from zonewarden.core.coverage import Gap
from zonewarden.parse.decoding import decode
from zonewarden.parse.hcl.json_syntax import parse_json_file, parse_json_variables
from zonewarden.parse.hcl.parser import parse_file
from zonewarden.parse.hcl.syntax import Attribute, Block, HclError
from zonewarden.render.inputs import Inputs, UnreachableError, name_of
from zonewarden.render.terraform.sources import Origin

# The keys are folders, and the values the paths of their code files.
Listing = Mapping[str, tuple[str, ...]]


class ModuleCode(NamedTuple):
    # The key is a block's type followed by its labels. That of a provider ends with its alias.
    blocks: dict[tuple[str, ...], Block]
    locals: dict[str, Attribute]


def read_text(inputs: Inputs, path: str) -> tuple[str, str]:
    """Returns the path that links lead to, and its text. Raises `UnreachableError`."""
    target = inputs.resolve("", path)
    return target, text_of(inputs.read(target))


def text_of(data: bytes) -> str:
    if data.startswith((b"version https://git-lfs.", b"\0GITCRYPT")):
        raise UnreachableError("is a Git LFS pointer, or is encrypted")
    return decode(data)


def is_override(path: str) -> bool:
    return "override" in path and f"_{name_of(path)}".removesuffix(".json").rpartition(".")[0].endswith("_override")


class Reader:
    """Reads for one deployment, and notes what it could not read."""

    def __init__(self, inputs: Inputs, origin: Origin, listing: Listing) -> None:
        self.inputs = inputs
        self.origin = origin
        self._listing = listing
        self._modules: dict[str, ModuleCode] = {}
        # The result stays true while these folders have these files.
        self.listed: dict[str, tuple[str, ...]] = {}
        self.broken: dict[str, Gap] = {}

    def files_in(self, folder: str) -> tuple[str, ...]:
        files = self.listed[folder] = self._listing.get(folder, ())
        return files

    def file(self, path: str) -> Block | None:
        try:
            found = self.inputs.parse(self.inputs.resolve("", path), _parse)
        except UnreachableError as error:
            found = Gap(path, 1, f"the file {error}")
        if isinstance(found, Gap):
            self.broken[found.path] = found
            return None
        return found

    def module(self, folder: str) -> ModuleCode:
        if folder not in self._modules:
            files = {path: self.file(path) for path in self.files_in(folder)}
            overrides = [file for path, file in files.items() if is_override(path)]
            # An override that cannot be read could change any block.
            ordinary = [file for path, file in files.items() if file and not is_override(path) and all(overrides)]
            self._modules[folder] = gather(
                (block for file in ordinary for block in file.blocks),
                (block for file in overrides if file for block in file.blocks),
            )
        return self._modules[folder]


def _parse(path: str, data: bytes) -> Block | Gap:
    text = text_of(data)
    try:
        if not path.endswith(".json"):
            return parse_file(path, text)
        return parse_json_variables(path, text) if path.endswith(".tfvars.json") else parse_json_file(path, text)
    except HclError as error:
        return Gap(path, error.line, f"the file does not parse: {error.problem}")


def gather(blocks: Iterable[Block], overrides: Iterable[Block] = ()) -> ModuleCode:
    code = ModuleCode({}, {})
    for block in blocks:
        code.locals.update(block.attributes if block.type == "locals" else {})
        code.blocks.setdefault(_key(block), block)
    for block in overrides:
        code.locals.update(block.attributes if block.type == "locals" else {})
        if original := code.blocks.get(_key(block)):
            replaced = {*map(block_name, block.blocks), *block.attributes}
            kept = tuple(nested for nested in original.blocks if block_name(nested) not in replaced)
            attributes = {name: value for name, value in original.attributes.items() if name not in replaced}
            code.blocks[_key(block)] = original._replace(
                attributes=attributes | block.attributes, blocks=kept + block.blocks
            )
    return code


def block_name(block: Block) -> str:
    """A `dynamic` block goes by the name of the blocks that it makes."""
    return block.labels[0] if block.type == "dynamic" and block.labels else block.type


def _key(block: Block) -> tuple[str, ...]:
    alias = block.literal("alias") if block.type == "provider" else None
    return block.type, *block.labels, *([str(alias)] if alias else [])
