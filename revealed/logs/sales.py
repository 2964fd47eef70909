"""A log's sales: which rows are purchases, which of those repeat an order, and in what currency."""

import re

import numpy as np
import pandas as pd

from revealed.logs.events import Integers, counted
from revealed.logs.missing import NO_SESSION, is_nothing
from revealed.logs.rows import Mask, Rows
from revealed.logs.spelling import as_numbers, column_key
from revealed.logs.timeline import Timeline

UNUSED = "The revenue is not used"
UNPLACED = "Purchases that could not be placed in a session, and are left out"
"""How the notes start that a report shows as cautions."""

_AMOUNTS = ("revenue", "purchase_revenue", "transaction_revenue")
_ORDERS = ("transaction_id", "ecommerce.transaction_id", "order_id", "order_number")
_ITEMS = ("item_id", "product_id", "sku", "item_name", "product_name")
_CURRENCIES = ("currency", "currency_code", "revenue_currency", "transaction_currency")

_PURCHASE = r"(inapp|ecommerce)?purchased?"
_ORDER = (
    r"order|transaction|sale|(completed?|placed?)(order|purchase|payment|checkout)"
    r"|(order|purchase|payment|checkout|transaction)(completed?|placed|confirmed|success)"
)
_CONFIRMATION = rf"{_ORDER}|.*(thank|confirm|receipt|success|complete).*"
"""Pages that follow a sale."""
_REFUND = r".*(refund|chargeback).*"
_UNPAID = (
    r".*(refund|chargeback|return|cancel|fail|cart|basket|bag|checkout|wish|item|product|content|promo|info"
    r"|shipping|lead|quote).*"
)
"""Events whose amount nobody has paid."""
_ROUNDED = r"\d([.,]\d{1,5})?[Ee]\+\d\d"
"""What a spreadsheet makes of a long id. It no longer tells orders apart."""


def read_sales(
    rows: Rows, timeline: Timeline, names: pd.Categorical | None, chosen: Mask, view: Integers
) -> tuple[Mask, pd.DataFrame | None]:
    """Return the purchases that are no new order [row], and the ``view, amount, currency`` of the sales.

    ``names`` are the rows' events, ``chosen`` marks the rows that pass ``--keep``, and ``view`` is the click to
    which each belongs, or -1. The notes say what became of every purchase.
    """
    void = np.zeros_like(chosen)
    if not rows.find(*_AMOUNTS, *_ORDERS):
        return void, None
    currencies = _CURRENCIES + tuple(  # such as ecommerce.currency, and not currency_rate
        name
        for column, name in rows.others.items()
        if "currency" in column_key(name) and np.isnan(as_numbers(rows.text(column).categories)).all()
    )
    amount, order, currency = (_cells(rows, columns) for columns in (_AMOUNTS, _ORDERS, currencies))
    paid = chosen & np.append(as_numbers(amount.categories) != 0, False)[amount.codes]
    if names is None and (_named(pages := rows.text("page"), _PURCHASE) & paid).any():
        names = pages
    if names is None:  # a cart's page may show an amount too
        sold = confirmed if (confirmed := paid & _named(pages, _CONFIRMATION)).any() else paid
    else:
        sold = _purchases(names, chosen, paid)
    refunded = np.zeros_like(sold) if names is None else chosen & _named(names, _REFUND)
    if others := int((paid & ~sold & ~refunded).sum()):
        advice = "" if (sold & paid).any() else " For amounts to count, call their event purchase."
        rows.notes.append(
            f"Amounts on events other than purchases, which are no revenue: {others:,}.{advice}"
        )
    amount = amount[sold].remove_unused_categories()
    sign = pd.Series(amount, dtype=object).str.normalize("NFKC").str.extract("([$€£¥])")[0]
    order = order.set_categories(order.categories[~order.categories.str.fullmatch(_ROUNDED)])
    sales = pd.DataFrame(
        {
            "view": view[sold],
            "amount": np.append(as_numbers(amount.categories), 0)[amount.codes],
            "currency": pd.Series(currency[sold], dtype=object).str.upper().str[:20].combine_first(sign),
            "order": order.codes[sold],
            "item": _cells(rows, _ITEMS).codes[sold],
        }
    ).set_axis(np.flatnonzero(sold))
    refund = sales["amount"] < 0
    orders = _orders(rows, timeline, sales[~refund])
    placed = orders[orders["view"] >= 0]
    priced = placed[placed["amount"] != 0]
    counts = {
        "Refunds, which are neither added nor taken off": refund.sum() + refunded.sum(),
        "Purchases that repeat an order, which counts once": (~refund).sum() - len(orders),
        UNPLACED: len(orders) - len(placed),
        "Purchases with no amount": len(placed) - len(priced) if len(priced) else 0,
    }
    rows.notes += [f"{what}: {count:,}." for what, count in counts.items() if count]
    void[sales.index.difference(orders.index)] = True
    usable = len(priced) and _can_be_added(rows, priced)
    for column in filter(None, (rows.find(*columns) for columns in (_AMOUNTS, _ORDERS, _CURRENCIES))):
        if rows.values(is_nothing(column))[rows.kept].all():
            rows.others.pop(column, None)  # it would be an empty label
    return void, priced if usable else None


def in_currency(currency: str | None) -> str:
    """The words that follow an amount."""
    return currency or "in the log's currency"


def _cells(rows: Rows, names: tuple[str, ...]) -> pd.Categorical:
    """The first of the columns ``names`` that is in use. 0, (not set) and the like are missing even in quotes."""
    for column in dict.fromkeys(map(rows.find, names)):
        if column in rows.others:
            cells = rows.text(column, literally=True)
            words = cells.categories.str.lower()
            nothing = words.isin(NO_SESSION) | words.str.fullmatch(r"[0-]+|\(\D*\)|not.set")
            if not nothing.all():
                return cells.set_categories(cells.categories[~nothing])
    return pd.Categorical.from_codes(np.full(len(rows.kept), -1), pd.Index([], dtype=str))


def _named(names: pd.Categorical, pattern: str) -> Mask:
    matches = [bool(re.fullmatch(pattern, column_key(name))) for name in names.categories]
    found: Mask = np.array([*matches, False])[names.codes]
    return found


def _purchases(names: pd.Categorical, chosen: Mask, paid: Mask) -> Mask:
    """The events called purchase; failing those, the one kind that is an order, or else that could be a sale."""
    sold = chosen & _named(names, _PURCHASE)
    if not sold.any():
        ordered = chosen & _named(names, _ORDER)
        sold = ordered if ordered.any() else paid & ~_named(names, _UNPAID)
        kinds = {column_key(name) for name in names[sold & paid if paid.any() else sold].dropna().unique()}
        sold = chosen & _named(names, re.escape(*kinds)) if len(kinds) == 1 else np.zeros_like(sold)
    return sold


def _orders(rows: Rows, timeline: Timeline, sales: pd.DataFrame) -> pd.DataFrame:
    """Drop the ``sales`` that were sent again, as when a confirmation is reopened."""
    keys, row = timeline.keys, sales.index
    when = keys.time.values if keys.time else keys.moments
    sales = sales.assign(
        person=keys.person.codes[row],
        session=np.append(np.cumsum(timeline.first), -1)[sales["view"]],
        when=sales["view"] if when is None else np.nan_to_num(when[row], nan=np.inf),
        doubtful=(sales["view"] < 0) | (sales["amount"] == 0),
        is_click=rows.kept[row],
    ).sort_values(["doubtful", "when"], kind="stable")
    # An order's first moment may have a row for each item, with the item's price or else all with the total. Another
    # person's row with its id and amount is the same order on a second device.
    has_prices = sales.groupby(["order", "person", "when"])["amount"].transform("nunique") > 1
    sales["item"] = sales["item"].where(has_prices, -1)
    first = sales.groupby(["order", "person"])["when"].transform("first")
    again = (sales["when"] != first) | sales.duplicated(["order", "amount", "item"])
    sales = sales[~(again & (sales["order"] >= 0))]
    # With no id, a second order needs a page between it and the first. Exports also repeat a total in every click.
    sales = sales.sort_values(["view", "order"], ascending=[True, False], kind="stable")
    gap = sales.groupby(["session", "amount", "currency"], dropna=False)["view"].diff()
    return sales[~((sales["order"] < 0) & (sales["view"] >= 0) & (gap <= sales["is_click"]))].sort_index()


def _can_be_added(rows: Rows, sales: pd.DataFrame) -> bool:
    """Whether the amounts are numbers in one currency. A note gives their sum, or says why there is none."""
    currencies = sales["currency"].fillna("").value_counts().index
    if (wrong := sales["amount"].isna()).any():
        where = rows.public_place(wrong.idxmax(), rows.find(*_AMOUNTS))
        rows.notes.append(f"{UNUSED}, as it is not all numbers: see {where}.")
    elif len(currencies) > 1:
        found = ", ".join(name or "one with no name" for name in currencies[:5])
        rows.notes.append(f"{UNUSED}, as it mixes currencies: {found}. Convert it to one currency.")
    else:
        total = f"{sales['amount'].sum():,.2f} {in_currency(currencies[0])}"
        rows.notes.append(f"Revenue: {total}, from {counted(len(sales), 'sale')}.")
        return True
    return False
