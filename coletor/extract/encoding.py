"""Turn a page's bytes into text, choosing the encoding as a browser does."""

import codecs
import re

# Browsers prescan 1,024 bytes, and start again if the parser meets a declaration later.
_PRESCAN_BYTES = 16 * 1024

# The Encoding Standard's names, each with its Python codec and then its other labels.
_ENCODINGS = {
    "utf-8": "utf-8 utf8 unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8",
    "utf-16le": "utf-16-le utf-16 ucs-2 unicode unicodefeff csunicode iso-10646-ucs-2",
    "utf-16be": "utf-16-be unicodefffe",
    "windows-1252": "cp1252 iso-8859-1 latin1 l1 ascii us-ascii ansi_x3.4-1968 cp819 ibm819"
    " csisolatin1 iso-ir-100 x-user-defined",
    "windows-1254": "cp1254 iso-8859-9 latin5 l5 csisolatin5 iso-ir-148",
    "windows-874": "cp874 dos-874 iso-8859-11 tis-620",
    **{f"windows-{n}": f"cp{n}" for n in (1250, 1251, 1253, 1255, 1256, 1257, 1258)},
    "iso-8859-2": "iso8859-2 latin2 l2 csisolatin2 iso-ir-101",
    "iso-8859-3": "iso8859-3 latin3 l3 csisolatin3 iso-ir-109",
    "iso-8859-4": "iso8859-4 latin4 l4 csisolatin4 iso-ir-110",
    "iso-8859-5": "iso8859-5 cyrillic csisolatincyrillic iso-ir-144",
    "iso-8859-6": "iso8859-6 arabic asmo-708 ecma-114 iso-8859-6-e iso-8859-6-i iso-ir-127",
    "iso-8859-7": "iso8859-7 greek greek8 ecma-118 elot_928 csisolatingreek iso-ir-126",
    "iso-8859-8": "iso8859-8 hebrew visual logical iso-8859-8-e iso-8859-8-i iso-ir-138",
    "iso-8859-10": "iso8859-10 latin6 l6 csisolatin6 iso-ir-157",
    "iso-8859-15": "iso8859-15 l9 csisolatin9",
    **{f"iso-8859-{n}": f"iso8859-{n}" for n in (13, 14, 16)},
    "ibm866": "cp866 866 csibm866",
    "koi8-r": "koi8-r koi koi8 cskoi8r",
    "koi8-u": "koi8-u koi8-ru",
    "macintosh": "mac-roman mac csmacintosh",
    "x-mac-cyrillic": "mac-cyrillic x-mac-ukrainian",
    "gbk": "gb18030 gb2312 gb_2312-80 chinese csgb2312 iso-ir-58",
    "gb18030": "gb18030",
    "big5": "big5hkscs cn-big5 csbig5 x-x-big5",
    "euc-jp": "euc-jp cseucpkdfmtjapanese",
    "iso-2022-jp": "iso2022-jp csiso2022jp",
    "shift_jis": "cp932 sjis ms932 ms_kanji windows-31j csshiftjis",
    "euc-kr": "cp949 korean ks_c_5601-1987 ks_c_5601-1989 ksc5601 windows-949 cseuckr iso-ir-149",
}


def _squeeze(label: str) -> str:
    return label.lower().removeprefix("x-").replace("-", "").replace("_", "").partition(":")[0]


_NAMES = {
    _squeeze(label): name
    for name, labels in _ENCODINGS.items()
    for label in (name, *labels.split())
}
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16le"),
    (codecs.BOM_UTF16_BE, "utf-16be"),
)
# Python's cp1252 leaves five bytes undefined; browsers read them as Latin-1.
_WINDOWS_1252 = "".join(
    bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w:.-]+)""", re.IGNORECASE)
_COMMENT_OR_META = re.compile(rb"<(?:!--.*?(?:-->|\Z)|meta[\s/]([^>]*+))", re.I | re.DOTALL)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,100}encoding\s*=\s*["']([\w:.-]+)""")


def decode(body: bytes, content_type: str) -> tuple[str, str]:
    """Return the text and the WHATWG name of its encoding. Bad bytes become U+FFFD."""
    for bom, name in _BOMS:
        if body.startswith(bom):
            return _decode_as(body[len(bom) :], name), name
    declared = _charset_in(content_type) or _declared_in(body[:_PRESCAN_BYTES])
    if declared:
        return _decode_as(body, declared), declared
    try:
        # Not final: a body cut off inside its last character is still UTF-8.
        text, used = codecs.utf_8_decode(body, "strict", False)
        if used == len(body):
            return text, "utf-8"
        if not text.isascii():
            return text + "\ufffd", "utf-8"
    except UnicodeDecodeError:
        pass
    return _decode_as(body, "windows-1252"), "windows-1252"


def codec_of(encoding: str) -> str:
    """Python's codec for an encoding that `decode` returned."""
    return _ENCODINGS[encoding].partition(" ")[0]


def _decode_as(body: bytes, encoding: str) -> str:
    if encoding == "windows-1252":
        return codecs.charmap_decode(body, "replace", _WINDOWS_1252)[0]
    return body.decode(codec_of(encoding), "replace")


def _charset_in(content_type: str) -> str | None:
    found = _CHARSET.search(content_type)
    return _NAMES.get(_squeeze(found[1])) if found else None


def _declared_in(head: bytes) -> str | None:
    name = None
    for tag in _COMMENT_OR_META.finditer(head):
        if not tag[1] or b"charset" not in tag[1].lower():
            continue
        pairs = reversed(_ATTRIBUTE.findall(tag[1].decode("latin-1").lower()))
        attributes = {key: "".join(values) for key, *values in pairs}
        if "charset" in attributes:
            name = _charset_in(f"charset={attributes['charset']}")
        elif attributes.get("http-equiv") == "content-type":
            name = _charset_in(attributes.get("content", ""))
        if name:
            break
    if not name and (declaration := _XML_DECLARATION.match(head)):
        name = _NAMES.get(_squeeze(declaration[1].decode()))
    # A declaration that was readable as ASCII cannot be in UTF-16.
    return "utf-8" if name in ("utf-16le", "utf-16be") else name
