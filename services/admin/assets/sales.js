// The list of sales, a page at a time.
/* global $, chooseSale, link, money, on, percent, showList, time, views */
"use strict";

views.sales = () => showList("sales", "/sales", { search: $("find-sales").search.value.trim() }, (sale) => [
  link(sale.slug, () => chooseSale(sale.slug)),
  sale.title,
  sale.state.replace("_", " "),
  time(sale.opens_at),
  sale.stock,
  percent(sale.sell_through),
  sale.expired_orders,
  sale.rehearsal ? "rehearsal" : money(sale.revenue_minor, sale.currency),
]);
on("find-sales", "submit", views.sales);
