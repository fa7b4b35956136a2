"""Reformats a module in other layouts and name styles, all of which LLVM parses as the same module.

Each layout takes a text and a `random.Random`. None uses the package's lexer.
"""

import random
import re

FORMS = ("structurizecfg", "scopenested", "spirv-structurizer", "structurize-regions")

_TOKEN = re.compile(
    r';[^\n]*|/\*.*?\*/|([%@$]?"[^"]*":?|[-\w$.]+:|[%@$#][-\w$.]+|![-a-zA-Z$._][-\w$.]*'
    r"|-?\d+\.\d*(?:[eE][-+]?\d+)?|[-\w$.]+|\S)",
    re.DOTALL,
)
_WORDLIKE = re.compile(r"[-\w$.]")
_NUMBER = re.compile(r"%\d+|i\d+")
# Each would mislead a parser that treated it as code.
_MISLEADING_COMMENTS = (
    *("br label %entry", "ret void }", "define void @g() {", "%0 = phi i32 [ 0, %1 ]", 'an odd "'),
    *("Flow: ( [ <", "declare @", "!999 = !{}", "i8* poison", "uselistorder", "naïve 制御", "; /*"),
    *("convergent call", "musttail", "blockaddress(@f, %1)", "%T = type", "volatile", "\\"),
)


def tokenize(text):
    return [token for token in _TOKEN.findall(text) if token]


def _join_tokens(text, choose_separator):
    return "".join(token + choose_separator() for token in tokenize(text))


def use_crlf(text, rng):
    return text.replace("\n", "\r\n")


def join_into_one_line(text, rng):
    return " ".join(tokenize(text))


def split_into_lines(text, rng):
    return "\n".join(tokenize(text))


def separate_with_tabs(text, rng):
    return _join_tokens(text, lambda: rng.choice(("\t", "\t\t", "\n\t", " \t", "\r")))


def remove_whitespace(text, rng):
    """Return `text` with only the whitespace that LLVM's lexer requires."""
    fragments = [" "]
    for token in tokenize(text):
        last = fragments[-1]
        would_fuse = _WORDLIKE.match(last[-1]) and _WORDLIKE.match(token)
        is_self_delimiting = _NUMBER.fullmatch(last) and token.isalpha()
        would_form_name = last == "!" and _WORDLIKE.match(token) and not token.isdigit()
        fragments += (
            [" ", token] if (would_fuse and not is_self_delimiting) or would_form_name else [token]
        )
    return "".join(fragments[1:])


def insert_line_comments(text, rng):
    return _join_tokens(text, lambda: rng.choice((" ", f";{rng.choice(_MISLEADING_COMMENTS)}\n")))


def insert_block_comments(text, rng):
    return _join_tokens(
        text, lambda: rng.choice((" ", "/*\n*/", f"/* {rng.choice(_MISLEADING_COMMENTS)} */"))
    )


def mix_separators(text, rng):
    def choose_separator():
        comment = rng.choice(_MISLEADING_COMMENTS)
        return rng.choice(
            (" ", " ", " ", "\n", "\r\n", "\t", f" ; {comment}\n", f"/* {comment} */")
        )

    return _join_tokens(text, choose_separator)


def _rewrite_tokens(text, rewrite_token):
    return _TOKEN.sub(lambda match: rewrite_token(match[1]) if match[1] else match[0], text)


def quote_names(text, rng):
    """Return `text` with each occurrence of a name randomly unquoted, quoted or escaped."""

    # The fields of a metadata node look like labels, but start no line.
    labels = set(re.findall(r"(?m)^[-\w$.]+:", text))

    def rewrite_token(token):
        match = re.fullmatch(r"([%@]?)([a-zA-Z_.][-\w$.]*)(:?)", token)
        if not match or not (match[1] or token in labels):
            return token
        sigil, name, colon = match.groups()
        escaped = f'"\\{ord(name[0]):02x}{name[1:]}"'
        # Passes look for intrinsics by their text.
        choices = (name, f'"{name}"', name if name.startswith("llvm.") else escaped)
        return sigil + rng.choice(choices) + colon

    return _rewrite_tokens(text, rewrite_token)


def skip_numbers(text, rng):
    """Return `text` with non-consecutive value numbers.

    The entry block's may be implicit, so it is unchanged.
    """
    first = max((signature.count(",") + 1 for signature in re.findall("define.*", text)), default=0)

    def rewrite_token(token):
        match = re.fullmatch(r"(%)(\d+)()", token) or re.fullmatch(r"()(\d+)(:)", token)
        if not match or int(match[2]) <= first:
            return token
        return f"{match[1]}{'0' * rng.randrange(2)}{int(match[2]) * 3}{match[3]}"

    return _rewrite_tokens(text, rewrite_token)


def omit_numbers(text, rng):
    """Return `text` with some numbered results and labels omitted."""
    return re.sub(r"(?m)(?<=^  )%\d+ = |^\d+:", lambda match: rng.choice((match[0], "")), text)


def use_legacy_labels(text, rng):
    """Return `text` with numbered blocks labeled as LLVM printed them before version 9."""
    return re.sub(r"(?m)^(\d+):", r"; <label>:\1", text)


NAME_STYLES = (quote_names, skip_numbers, omit_numbers, use_legacy_labels)
WHITESPACE_STYLES = (
    use_crlf,
    join_into_one_line,
    split_into_lines,
    separate_with_tabs,
    remove_whitespace,
    insert_line_comments,
    insert_block_comments,
    mix_separators,
)
LAYOUTS = (*NAME_STYLES, *WHITESPACE_STYLES)


def scramble(text, seed):
    """Return `text` in a name style and a whitespace style that `seed` selects."""
    rng = random.Random(f"layout {seed}")
    return rng.choice(WHITESPACE_STYLES)(rng.choice(NAME_STYLES)(text, rng), rng)
