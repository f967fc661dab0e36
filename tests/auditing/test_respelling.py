import pytest

from consequa_x.auditing.expressions import Expression


@pytest.mark.parametrize(
    ("text", "given", "converted"),
    [
        ('lookup(args.x, `{"high": 3}`)', "high", 3),
        ('lookup(args.x, `{"true": "approved"}`)', True, "approved"),
        ('lookup(args.x, `{"high": 3}`)', "low", None),
        ("numbered(args.x, 'INV-0000')", "#17", "INV-0017"),
        ("numbered(args.x, '0')", "INV-0017", "17"),
        ("numbered(args.x, '0')", "2026-17", None),
        ("date(args.x, '%d/%m/%Y', '%Y-%m-%d')", "31/01/2026", "2026-01-31"),
        ("date(args.x, 'iso', 's')", "2026-01-05T10:00:00+01:00", 1767603600),
        ("date(args.x, 'ms', 'iso')", 1767603600000, "2026-01-05T09:00:00+00:00"),
        ("date(args.x, '%d/%m/%Y', 'iso')", "tomorrow", None),
    ],
)
def test_a_value_is_spelt_as_the_source_spells_it(text, given, converted):
    assert Expression(text, "").evaluate({"args": {"x": given}}) == converted
