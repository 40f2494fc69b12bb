about: A web shop for coffee, tea and brewing gear. Money is in euros.

glossary:
  - term: revenue
    synonyms: [sales, spent, spend]
    formula: sum(orders.total) where orders.status <> 'cancelled'

# A question that matches one of these needs no model. Keep this list last: more may be appended.
examples:
  - question: What was the revenue per month this year?
    sql: >-
      SELECT date_trunc('month', placed_at)::date AS month, sum(total) AS revenue FROM orders
      WHERE status <> 'cancelled' AND placed_at >= date_trunc('year', now()) GROUP BY 1 ORDER BY 1
  - question: Which countries bring in the most revenue?
    sql: >-
      SELECT c.country, sum(o.total) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id
      WHERE o.status <> 'cancelled' GROUP BY c.country ORDER BY revenue DESC
  - question: What are the ten best-selling products?
    sql: >-
      SELECT p.name, sum(i.quantity) AS units FROM order_items i JOIN products p ON p.id = i.product_id
      GROUP BY p.id ORDER BY units DESC LIMIT 10
  - question: Which products are running low?
    sql: SELECT name, stock FROM products WHERE stock < 10 ORDER BY stock
  - question: How many orders came in today?
    sql: SELECT count(*) AS orders FROM orders WHERE placed_at >= current_date
