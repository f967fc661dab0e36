"""Recognising credentials by their looks, wherever in a text they stand."""

import re

_HIDDEN = "***"
_NOT_A_VARIABLE = r"(?!\$\{\w+\}(?:[@&;\s'\"]|$))"
_NAME = r"(?:pass(?:word|wd|phrase)|pwd|secret|(?<![a-z])pass|token|api[_-]?key|access[_-]?key|credentials|signature)"

# In each pattern, the first group is what leads up to the secret. They are compiled only when they are needed.
_CREDENTIALS = (
    # A password runs to the last @, since people do not escape the ones in it. It may hold spaces too.
    rf"(://[^\s:/]{{0,200}}:){_NOT_A_VARIABLE}"
    r"(?:\S{1,2000}|(?!\d+\b(?! \w+@))[^@\n]{1,200}+(?:@\S{0,200})?)(?=@)",
    rf"({_NAME}['\"]?\s?=\s?){_NOT_A_VARIABLE}(?:'[^']*'|\"[^\"]*\"|\{{[^}}]*\}}|[^\s&;]*[^\s&;'\".,:)])",
    r"(\b(?:bearer|authorization\W{1,4}\w+) )(?=\S{0,200}[\d_=-]|\S{20})[\w.~+/=-]{6,}",
    r"()\b(?-i:eyJ[\w-]{8,}\.[\w-]+\.[\w-]*|[sr]k[-_](?:live_|test_|ant-|proj-)?[\w-]{20,}|AKIA[A-Z0-9]{16}"
    r"|gh[pousr]_\w{20,}|xox[a-z]-[\w-]{10,})",
)
# What a mistake in a file leaves of a login. These would take too many ordinary labels for credentials.
_REMAINS = (
    rf"(\b[\w%+-]{{1,200}}:)(?!//|\*\*\*@){_NOT_A_VARIABLE}\S{{1,2000}}(?=@[\w\[/])",
    r"(://[\w.%+-]{0,200}:)(?!\d+\b|\*\*\*|\$\{)[^\s'\"]*[^\s'\".,:)]",
    r"(['(])[^\s'/:]{1,200}(?=@[\w.-]+[:/])",
    rf"({_NAME}['\"]?: ?)(?!YES\)|NO\)){_NOT_A_VARIABLE}(?:'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"|[^\s'\"]+(?=['\"]))",
)
_LOGIN = (
    r"^basic [a-z0-9+/]{12,}={0,2}$|^(?:set-)?cookie:"
    r"|;\s*(?:path=|domain=|expires=|max-age=|samesite=|httponly|secure\b)"
    r"|(?:^|;\s*)[\w.-]{0,40}(?:sid|sess(?:ion)?(?:_?id)?|auth|csrf\w*)=[^\s;]{6}|PRIVATE KEY-----"
    r"|^[\w.-]+:\S+@(?:tcp\(|[\w.-]+[:/])|[?&](?:key|sig)=[^&]{8}"
)


def without_credentials(message: str) -> str:
    """The message, with stars for anything that may be a password or a token."""
    for pattern in (*_CREDENTIALS, *_REMAINS):
        message = re.sub(pattern, rf"\1{_HIDDEN}", message, flags=re.IGNORECASE)
    return message


def holds_credential(text: str) -> bool:
    """Is there a URL with a password in this value, or a token, a key or a cookie?"""
    return re.search(_ANY, text, re.IGNORECASE) is not None


def names_credential(key: str) -> bool:
    """Is this a key under which people write a credential?"""
    return re.search(rf"(?:{_NAME}|authorization|cookie)$", key, re.IGNORECASE) is not None


_ANY = "|".join((*_CREDENTIALS, _LOGIN))
