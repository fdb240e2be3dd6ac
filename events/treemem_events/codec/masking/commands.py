"""The masking rules for passwords on a command line. An option such as `-p` counts only after its program."""

import re

from treemem_events.codec.masking.credentials import MARKER, is_placeholder
from treemem_events.codec.masking.rule import WORD_START, MaskingRule

# What parts two words of a command: spaces, the comma of a list in JSON, or the NUL of `mask_words`.
_GAP = r"(?:[ \t]{1,8}|\\?[\"'], ?\\?[\"']|\0)"
# One piece of a command: a continued line, a quoted word, or any character that does not end the command.
_PIECE = r"""(?>\\\n|\\\\\\n| '[^'\n]{0,200}+'|(?<!,) \\?"[^"\n]{0,200}+"|(?!&&|\\n)[^\n;|}`])"""
# The search for an option ends where the program is named again, since another search begins there.
_OTHER_WORDS = rf"(?:(?! (?P=program) ){_PIECE}){{0,300}}?"
_OPENING_QUOTE = r"\\?[\"'](?![,}\]\s])"
_QUOTE = rf"(?P<quote>{_OPENING_QUOTE})?"
_SECRET = r"(?!\[masked)(?P<secret>(?(quote)[^\"'\\\n\0]{1,200}|(?!-)[^\s\"'`\\;|\0]{1,200}))"
_USER = r"[^\s:%\"'\0]{0,100}+"
# A variable, a mapping of ports, an operator of the shell, or the word that a manual has in a value's place.
_NOT_A_VALUE = re.compile(r"\$\(.*|\$[a-z_]+|[\d.]+(?::\d+)+|[<>&].*|\[.*\]|option|flag")


def _option(names: str) -> str:
    """Returns the pattern of an option, up to where its value begins."""
    return rf"(?:{names})(?>=|{_GAP}|(?<=\W-\w))"


# The programs, each with the pattern of what stands directly before a password.
_PROGRAMS = {
    # With a space after `-p`, these ask for the password, and the next word is something else.
    "mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlsh mariadb mariadb-dump 7z 7za unrar": (
        rf"(?:-p|--password{_GAP}){_QUOTE}"
    ),
    "mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell": (
        _option("-p|--password") + _QUOTE
    ),
    "redis-cli valkey-cli redis-benchmark": _option("-a|--pass") + _QUOTE,
    "sqlcmd bcp ipmitool mosquitto_pub mosquitto_sub zip unzip": _option("-P") + _QUOTE,
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami": _option("-w") + _QUOTE,
    "keytool jarsigner": _option("-(?:src|dest)?(?:store|key)pass") + _QUOTE,
    "openssl": rf"{_option('-pass(?:in|out|word)?')}{_QUOTE}pass:",
    "curl": rf"{_option('-[sSkLfvi]{0,5}[uU]|--user|--proxy-user')}{_QUOTE}{_USER}:(?:{_OPENING_QUOTE})?",
    "http https xh": rf"{_option('-a|--auth')}{_QUOTE}{_USER}:",
    "smbclient rpcclient": rf"{_option('-U|--user')}{_QUOTE}{_USER}%",
}
_PROGRAM_START = rf"{WORD_START}(?:(?<=bin/)|(?<![/.-]))"


def _is_password(match: re.Match[str]) -> bool:
    return not (is_placeholder(match["secret"]) or _NOT_A_VALUE.fullmatch(match["secret"]))


def _rule(program: str, before_secret: str, cues: list[str]) -> MaskingRule:
    """Returns the rule for a program's password. `cues` are words, one of which is in its name."""
    # Every cue costs a search of every text, so one that contains another is left out.
    shortest = tuple(cue for cue in cues if not any(other in cue for other in cues if other != cue))
    pattern = rf"{_PROGRAM_START}(?P<program>{program})(?:\.exe)?(?={_GAP}){before_secret}{_SECRET}"
    return MaskingRule(MARKER, pattern, shortest, _is_password)


RULES = [
    *(
        _rule("|".join(names.split()), f"{_OTHER_WORDS}{_GAP}{option}", names.split())
        for names, option in _PROGRAMS.items()
    ),
    # A later `-p` belongs to the command that `sshpass` runs.
    _rule("sshpass", rf"(?:{_GAP}-v)?{_GAP}{_option('-p')}{_QUOTE}", ["sshpass"]),
    _rule(
        rf"(?:docker|podman|az|oc|cf|registry){_GAP}login",
        f"{_OTHER_WORDS}{_GAP}{_option('-p|--password')}{_QUOTE}",
        ["login"],
    ),
]


def mask_words(words: list[str]) -> list[str]:
    """Masks the passwords in a command that is given as a list of its words."""
    line = "\0".join(words)
    if "\0-" not in line or line.count("\0") >= len(words):
        return words
    for rule in RULES:
        line = rule.apply(line)
    return line.split("\0")
