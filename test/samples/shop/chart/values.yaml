image: shop:latest
greeting: hello
migration: create table if not exists notes (note text)
