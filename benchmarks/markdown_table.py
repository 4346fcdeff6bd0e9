"""Markdown table output for the benchmark scripts."""


def print_header(titles, text_column_count=1):
    """Print the header. The columns after the first `text_column_count` are right-aligned."""
    print_row(titles)
    print_row(["---" if index < text_column_count else "--:" for index in range(len(titles))])


def print_row(cells):
    """Print one row immediately. Integers get thousands separators."""
    texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_table(titles, rows, text_column_count=1):
    """Print the header, each row as `rows` yields it, and a blank line."""
    print_header(titles, text_column_count)
    for row in rows:
        print_row(row)
    print()
