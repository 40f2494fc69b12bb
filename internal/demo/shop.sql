-- A shop that sells coffee and the gear to brew it, with two years of orders up to this minute.
CREATE ROLE shopkeeper;
CREATE ROLE analyst LOGIN IN ROLE shopkeeper;
CREATE ROLE editor LOGIN IN ROLE shopkeeper;
-- Both logins own everything, so whatever stops a write is pgjudge and not a privilege.
ALTER SCHEMA public OWNER TO shopkeeper;
SET ROLE shopkeeper;

CREATE TYPE order_status AS ENUM ('pending', 'shipped', 'delivered', 'cancelled');

CREATE TABLE customers (
    id        serial PRIMARY KEY,
    name      text NOT NULL,
    email     text NOT NULL UNIQUE,
    city      text NOT NULL,
    country   text NOT NULL,
    joined_on date NOT NULL DEFAULT current_date
);
CREATE TABLE products (
    id       serial PRIMARY KEY,
    name     text NOT NULL,
    category text NOT NULL,
    price    numeric(8, 2) NOT NULL,
    stock    int NOT NULL
);
CREATE TABLE orders (
    id          serial PRIMARY KEY,
    customer_id int NOT NULL REFERENCES customers ON DELETE CASCADE,
    status      order_status NOT NULL DEFAULT 'pending',
    total       numeric(10, 2) NOT NULL DEFAULT 0,
    placed_at   timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE order_items (
    order_id   int REFERENCES orders ON DELETE CASCADE,
    product_id int REFERENCES products,
    quantity   int NOT NULL,
    unit_price numeric(8, 2) NOT NULL,
    PRIMARY KEY (order_id, product_id)
);
CREATE TABLE price_changes (
    product_id int NOT NULL REFERENCES products ON DELETE CASCADE,
    old_price  numeric(8, 2) NOT NULL,
    new_price  numeric(8, 2) NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON orders (placed_at);

CREATE FUNCTION log_price_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO price_changes (product_id, old_price, new_price) VALUES (NEW.id, OLD.price, NEW.price);
    RETURN NEW;
END $$;
CREATE TRIGGER log_price_change AFTER UPDATE OF price ON products FOR EACH ROW EXECUTE FUNCTION log_price_change();

-- A view that looks like a read and is not one.
CREATE SEQUENCE invoice_numbers START 1001;
CREATE FUNCTION new_invoice_number() RETURNS text LANGUAGE sql AS $$SELECT 'INV-' || nextval('invoice_numbers')$$;
CREATE VIEW next_invoice AS SELECT new_invoice_number() AS number;

SELECT setseed(0.42);

INSERT INTO products (name, category, price, stock) VALUES
    ('House Blend 250 g',        'Coffee',       9.50, 412),
    ('Espresso Roast 250 g',     'Coffee',      10.50, 355),
    ('Ethiopia Guji 250 g',      'Coffee',      14.00, 128),
    ('Paper Filters, 100',       'Accessories',  5.90, 640),
    ('Colombia Huila 250 g',     'Coffee',      12.50, 203),
    ('House Blend 1 kg',         'Coffee',      32.00,  96),
    ('Kenya Nyeri 250 g',        'Coffee',      15.50,   7),
    ('Decaf Peru 250 g',         'Coffee',      11.00,  74),
    ('Stoneware Mug',            'Accessories', 16.00, 150),
    ('Sencha 100 g',             'Tea',          8.90,  88),
    ('Earl Grey 100 g',          'Tea',          7.50, 112),
    ('Ceramic Dripper',          'Brewers',     24.00,  61),
    ('Sumatra Gayo 250 g',       'Coffee',      13.00,   0),
    ('French Press',             'Brewers',     34.00,  43),
    ('Travel Cup',               'Accessories', 22.00,  79),
    ('Moka Pot',                 'Brewers',     38.00,  26),
    ('Jasmine Pearls 100 g',     'Tea',         13.50,   4),
    ('Hand Grinder',             'Grinders',    69.00,  31),
    ('Milk Jug',                 'Accessories', 18.00,  57),
    ('Cold Brew Bottle',         'Brewers',     29.00,  38),
    ('Brewing Scale',            'Accessories', 45.00,   9),
    ('Gooseneck Kettle',         'Brewers',     79.00,  17),
    ('Electric Burr Grinder',    'Grinders',   189.00,  12),
    ('Compact Espresso Machine', 'Brewers',    449.00,   3);

-- Forty customers a country, each with a different pair of names, joining at a growing rate.
WITH region (country, cities, given, family) AS (VALUES
    ('United States', '{New York,Seattle,Austin,Chicago,Portland}'::text[],
     '{Emma,Liam,Maya,Noah,Grace,Ethan,Zoe,Caleb}'::text[], '{Carter,Nguyen,Brooks,Ramirez,Foster,Patel,Hayes}'::text[]),
    ('United Kingdom', '{London,Bristol,Leeds,Edinburgh}', '{Oliver,Isla,Harry,Priya,Freya,Callum,Amara,George}', '{Hughes,Walker,Khan,Bennett,Reid,Okafor,Shaw}'),
    ('Germany', '{Berlin,Hamburg,Munich,Leipzig}', '{Lena,Jonas,Mia,Felix,Hanna,Emre,Clara,Lukas}', '{Fischer,Weber,Becker,Hoffmann,Yilmaz,Richter,Vogel}'),
    ('France', '{Paris,Lyon,Nantes,Lille}', '{Camille,Hugo,Manon,Louis,Ines,Jules,Nadia,Antoine}', '{Moreau,Laurent,Girard,Benali,Roux,Fontaine,Mercier}'),
    ('Netherlands', '{Amsterdam,Utrecht,Rotterdam}', '{Sanne,Daan,Femke,Bram,Noor,Thijs,Lotte,Sem}', '{Jansen,Visser,Bakker,Smit,Mulder,Bos,Dekker}'),
    ('Spain', '{Madrid,Barcelona,Valencia}', '{Lucia,Mateo,Carmen,Pablo,Elena,Diego,Alba,Javier}', '{Navarro,Torres,Romero,Serrano,Molina,Ortega,Vidal}'),
    ('Japan', '{Tokyo,Osaka,Kyoto,Fukuoka}', '{Yui,Haruto,Aoi,Ren,Sakura,Kenji,Hina,Sota}', '{Sato,Tanaka,Watanabe,Ito,Nakamura,Kato,Mori}'),
    ('Canada', '{Toronto,Montreal,Vancouver}', '{Chloe,Owen,Leah,Arjun,Sophie,Mason,Wei,Nora}', '{Tremblay,Singh,Campbell,Chen,Gagnon,Fraser,Wong}')
), person AS (
    SELECT given[1 + n % 8] || ' ' || family[1 + n % 7] AS name, cities[1 + floor(random() ^ 2 * cardinality(cities))::int] AS city,
           country, current_date - 1 - (730 * random() ^ 1.15)::int AS joined_on
    FROM region, generate_series(1, 40) AS n
)
INSERT INTO customers (name, email, city, country, joined_on)
SELECT name, lower(replace(name, ' ', '.')) || '@example.com', city, country, joined_on FROM person ORDER BY joined_on, name;

-- Each customer has a pace of their own: a few are regulars, and some never order.
WITH pace AS MATERIALIZED (
    SELECT id, joined_on, round((current_date - joined_on) / 11.0 * (0.02 + random() ^ 2))::int AS orders FROM customers
), visit AS MATERIALIZED (
    SELECT id, date_trunc('second', joined_on + (now() - joined_on) * random()) AS placed_at, random() AS luck
    FROM pace, generate_series(1, orders)
    UNION ALL -- so that today is never empty
    SELECT n * 37, date_trunc('second', current_date + (now() - current_date) * random()), 1 FROM generate_series(1, 4) AS n
)
INSERT INTO orders (customer_id, placed_at, status)
SELECT id, placed_at, CASE WHEN luck < 0.04 THEN 'cancelled'
                           WHEN placed_at > now() - interval '2 days' THEN 'pending'
                           WHEN placed_at > now() - interval '6 days' THEN 'shipped'
                           ELSE 'delivered' END::order_status
FROM visit ORDER BY placed_at;

-- Products are listed from the most bought to the least.
WITH pick AS MATERIALIZED (
    SELECT id, 1 + floor(24 * random() ^ 2.4)::int AS product_id
    FROM (SELECT id, generate_series(1, 1 + floor(4 * random() ^ 1.5)::int) FROM orders) AS line
)
INSERT INTO order_items
SELECT pick.id, product_id, CASE WHEN price < 15 THEN count(*) + floor(3 * random() ^ 2) ELSE 1 END, price
FROM pick JOIN products ON products.id = product_id GROUP BY pick.id, product_id, price ORDER BY 1, 2;

-- Coffee went up four months ago, and earlier orders paid less.
INSERT INTO price_changes
SELECT id, round(price * 0.92, 1), price, current_date - 120 FROM products WHERE category = 'Coffee';
UPDATE order_items i SET unit_price = old_price
FROM orders o, price_changes c WHERE o.id = i.order_id AND c.product_id = i.product_id AND placed_at < changed_at;

UPDATE orders SET total = (SELECT sum(quantity * unit_price) FROM order_items WHERE order_id = orders.id);
CLUSTER orders USING orders_pkey;

RESET ROLE;
ANALYZE;
