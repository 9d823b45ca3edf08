"""A small shop: each request queries SQLite under a lock, and renders a template."""

import sqlite3
import threading

import flask

app = flask.Flask(__name__)
page = app.jinja_env.from_string(
    "<ul>{% for name, price in items %}<li>{{ name }}: {{ price }}</li>{% endfor %}</ul>"
)
lock = threading.Lock()
database = sqlite3.connect(":memory:", check_same_thread=False)
database.execute("CREATE TABLE items (name TEXT, price INTEGER)")
database.executemany("INSERT INTO items VALUES (?, ?)", [(f"item {i}", i) for i in range(200)])


def cheapest(count):
    with lock:
        return database.execute("SELECT * FROM items ORDER BY price LIMIT ?", [count]).fetchall()


@app.route("/index.html")
def index():
    return page.render(items=cheapest(20))
