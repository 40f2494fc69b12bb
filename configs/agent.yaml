# An AI agent that never holds a database password: docs/agents.md.
upstream: postgres://pgjudge@127.0.0.1:5432/shop
audit: audit.jsonl

# Once a user has a verifier, only the users listed here can log in.
users:
  agent:
    # From `pgjudge verifier`. This one matches no known password; make your own.
    verifier: SCRAM-SHA-256$4096:rb4e0jDzjvRFyn/cI+48uQ==$jlE8k8oXOCNgrv30AaM80e7N0A+X3cM5ncrFDIF0B0I=:TYGHCwmLYTR3ZtG8Lqn4fjmqGUSdTy80R8DwE7FaFMA=
    upstream_user: shop_reader
    upstream_password_env: SHOP_READER_PASSWORD
    databases: [shop]
    limits:
      statement_time: 30s
      idle_in_transaction: 1m
      result_rows: 10000
      result_size: 16MiB
      connections: 5
      pin: {app.tenant_id: "42"} # row security can read it with current_setting()
      forbid_set_role: true

  # No verifier: PostgreSQL checks this login, and pgjudge only adds a limit.
  analyst:
    limits: {statement_time: 10m}
