"""A log's sales: which rows are purchases, which of those repeat an order, and in what currency."""

import re

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, IntArray
from revealed.logs.choosing import SiteEvents
from revealed.logs.events import counted
from revealed.logs.rows import Rows
from revealed.logs.spelling import NO_SESSION, as_numbers, column_key, matching, numbers_in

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
_ROUNDED = r"\d([.,]\d{1,5})?e\+\d\d"
"""What a spreadsheet makes of a long id. It no longer tells orders apart."""


def has_sales(rows: Rows) -> bool:
    """Whether the log has a column of amounts or of orders."""
    return bool(rows.find(*_AMOUNTS, *_ORDERS))


def read_sales(
    rows: Rows, keys: pd.DataFrame, sessions: IntArray, site: SiteEvents
) -> tuple[pd.Index, pd.DataFrame]:
    """Return the rows of the purchases that are no new order, and the ``view, amount, currency`` of the sales.

    ``keys`` has the ``view``, which is the click to which each row belongs or -1, and ``sessions`` numbers each
    click's session. There are no sales unless they can be added. The notes say what became of every purchase.
    """
    currencies = [  # such as ecommerce.currency, and not currency_rate
        name
        for column, name in rows.others.items()
        if "currency" in column_key(name) and np.isnan(as_numbers(rows.text(column).categories)).all()
    ]
    amount, order = _cells(rows, *_AMOUNTS), _cells(rows, *_ORDERS)
    paid = site.chosen & amount.notna() & (numbers_in(amount) != 0)
    sold, refunded = _purchases(rows, site, paid)
    if others := (paid & ~sold & ~refunded).sum():
        advice = "" if paid[sold].any() else " For amounts to count, call their event purchase."
        rows.notes.append(
            f"Amounts on events other than purchases, which are no revenue: {others:,}.{advice}"
        )

    amount = amount[sold].remove_unused_categories()
    sign = pd.Series(amount, dtype=object).str.normalize("NFKC").str.extract("([$€£¥])")[0]
    currency = pd.Series(_cells(rows, *_CURRENCIES, *currencies)[sold], dtype=object)
    sales = keys[sold].assign(
        amount=np.where(amount.isna(), 0, numbers_in(amount)),
        currency=currency.str.upper().str[:20].combine_first(sign).array,
        order=np.where(matching(order[sold].remove_unused_categories(), _ROUNDED), -1, order.codes[sold]),
        item=_cells(rows, *_ITEMS).codes[sold],
        is_click=rows.kept[sold],
    )
    refund = sales["amount"] < 0
    orders = _orders(sales[~refund], sessions)
    placed = orders[orders["view"] >= 0]
    priced = placed[placed["amount"] != 0]
    counts = {
        "Refunds, which are neither added nor taken off": refund.sum() + refunded.sum(),
        "Purchases that repeat an order, which counts once": (~refund).sum() - len(orders),
        UNPLACED: len(orders) - len(placed),
        "Purchases with no amount": len(priced) and len(placed) - len(priced),
    }
    rows.notes += [f"{what}: {count:,}." for what, count in counts.items() if count]
    usable = len(priced) and _can_be_added(rows, priced)
    for names in (_AMOUNTS, _ORDERS, _CURRENCIES):
        if (column := rows.find(*names)) in rows.others and rows.empty(column)[rows.kept].all():
            del rows.others[column]  # it would be an empty label
    return sales.index.difference(orders.index), priced if usable else priced[:0]


def in_currency(currency: str | None) -> str:
    """The words that follow an amount."""
    return currency or "in the log's currency"


def _cells(rows: Rows, *names: str) -> pd.Categorical:
    """The first of the columns ``names`` that is in use. 0, (not set) and the like are missing even in quotes."""
    for column in dict.fromkeys(map(rows.find, names)):
        if column in rows.others:
            cells = rows.text(column, literally=True)
            words = cells.categories.str.lower()
            nothing = words.isin(NO_SESSION) | words.str.fullmatch(r"[0-]+|\(\D*\)|not.set")
            if not nothing.all():
                return cells.set_categories(cells.categories[~nothing])
    return pd.Categorical.from_codes(np.full(len(rows.kept), -1), pd.Index([], dtype=str))


def _purchases(rows: Rows, site: SiteEvents, paid: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Return which rows are purchases and which are refunds, given those that have an amount.

    Purchases are the events called so; failing those, the one kind that is an order, or else that could be a sale.
    With no events they are the views that have an amount, on the pages that follow a sale if those have any.
    """
    names, chosen, _ = site
    if names is None:
        names = rows.text("page")
        if not matching(names, _PURCHASE)[paid].any():
            confirmed = paid & matching(names, _CONFIRMATION)
            return confirmed if confirmed.any() else paid, np.zeros_like(paid)
    sold = chosen & matching(names, _PURCHASE)
    if not sold.any():
        ordered = chosen & matching(names, _ORDER)
        likely = ordered if ordered.any() else paid & ~matching(names, _UNPAID)
        kinds = set(map(column_key, names[likely & paid if paid.any() else likely].dropna().unique()))
        if len(kinds) == 1:
            sold = chosen & matching(names, re.escape(*kinds))
    return sold, chosen & matching(names, _REFUND)


def _orders(sales: pd.DataFrame, sessions: IntArray) -> pd.DataFrame:
    """Drop the ``sales`` that were sent again, as when a confirmation is reopened."""
    sales = sales.assign(
        person=sales["person"].array.codes,
        session=np.append(sessions, -1)[sales["view"]],
        when=sales.get("time", sales.get("date", sales["view"])).fillna(np.inf),
        doubtful=(sales["view"] < 0) | (sales["amount"] == 0),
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
        where = rows.place(wrong.idxmax(), rows.find(*_AMOUNTS), public=True)
        rows.notes.append(f"{UNUSED}, as it is not all numbers: see {where}.")
    elif len(currencies) > 1:
        found = ", ".join(name or "one with no name" for name in currencies[:5])
        rows.notes.append(f"{UNUSED}, as it mixes currencies: {found}. Convert it to one currency.")
    else:
        total = f"{sales['amount'].sum():,.2f} {in_currency(currencies[0])}"
        rows.notes.append(f"Revenue: {total}, from {counted(len(sales), 'sale')}.")
        return True
    return False
