package builtin

var (
	inspects     = Rule{Read, "only inspects storage"}
	rawData      = Rule{Forbidden, "reads the server's data files, password hashes included"}
	ownLinks     = Rule{Session, "closes this connection's links to other servers"}
	changesCache = Rule{Write, "changes the server's buffer cache"}
)

// contrib classes the functions of the modules that ship with PostgreSQL, by extension.
var contrib = map[string][]group{
	"adminpack": {
		{Rule{Write, "changes files on the server"}, `pg_file_rename pg_file_sync pg_file_unlink pg_file_write`},
		{serverFiles, `pg_logdir_ls`},
	},
	"amcheck": {
		{inspects, `gin_index_check verify_heapam`},
		{Rule{Write, "can run the expressions of any index that it is given"}, `bt_index_check`},
		{Rule{Write, "locks a table against writers"}, `bt_index_parent_check`},
	},
	"autoinc": {{Rule{Write, "moves a sequence"}, `autoinc`}},
	"bloom":   {{supports, `blhandler`}},
	"dblink": {
		{reports, `dblink_current_query dblink_error_message dblink_get_connections dblink_get_pkey dblink_is_busy`},
		{supports, `dblink_fdw_validator`},
		{ownLinks, `dblink_disconnect`},
		{Rule{Write, "acts over another connection, which is not guarded"}, `
			dblink dblink_cancel_query dblink_close dblink_connect dblink_connect_u dblink_exec dblink_fetch
			dblink_get_notify dblink_get_result dblink_open dblink_send_query`},
	},
	"dict_int":        {{supports, `dintdict_init dintdict_lexize`}},
	"dict_xsyn":       {{supports, `dxsyn_init dxsyn_lexize`}},
	"file_fdw":        {{supports, `file_fdw_handler file_fdw_validator`}},
	"insert_username": {{editsRow, `insert_username`}},
	"intagg":          {{computes, `int_agg_final_array int_agg_state`}},
	"isn":             {{Rule{Session, "sets how this connection reads ISNs"}, `isn_weak`}},
	"lo":              {{Rule{Write, "deletes large objects"}, `lo_manage`}},
	"moddatetime":     {{editsRow, `moddatetime`}},
	"old_snapshot":    {{reports, `pg_old_snapshot_time_mapping`}},
	"pageinspect": {
		{rawData, `get_raw_page`},
		{inspects, `
			brin_metapage_info brin_page_items brin_page_type brin_revmap_data bt_metap bt_multi_page_stats
			bt_page_items bt_page_stats fsm_page_contents gin_leafpage_items gin_metapage_info gin_page_opaque_info
			gist_page_items gist_page_items_bytea gist_page_opaque_info hash_bitmap_info hash_metapage_info
			hash_page_items hash_page_stats hash_page_type heap_page_item_attrs heap_page_items
			heap_tuple_infomask_flags page_checksum page_header tuple_data_split`},
	},
	"pg_buffercache": {
		{reports, `pg_buffercache_numa_pages pg_buffercache_pages pg_buffercache_summary pg_buffercache_usage_counts`},
		{changesCache, `pg_buffercache_evict pg_buffercache_evict_all pg_buffercache_evict_relation`},
	},
	"pg_freespacemap":   {{inspects, `pg_freespace`}},
	"pg_logicalinspect": {{reports, `pg_get_logical_snapshot_info pg_get_logical_snapshot_meta`}},
	"pg_prewarm":        {{changesCache, `autoprewarm_dump_now autoprewarm_start_worker pg_prewarm`}},
	"pg_stat_statements": {
		{reports, `pg_stat_statements pg_stat_statements_info`},
		{resetsStats, `pg_stat_statements_reset`},
	},
	"pg_surgery": {{Rule{Write, "overwrites rows in place"}, `heap_force_freeze heap_force_kill`}},
	"pg_trgm":    {{Rule{Session, "sets this connection's similarity threshold"}, `set_limit`}},
	"pg_visibility": {
		{inspects, `pg_check_frozen pg_check_visible pg_visibility pg_visibility_map pg_visibility_map_summary`},
		{Rule{Write, "empties a table's visibility map"}, `pg_truncate_visibility_map`},
	},
	"pg_walinspect": {
		{rawData, `pg_get_wal_block_info`},
		{reports, `
			pg_get_wal_record_info pg_get_wal_records_info pg_get_wal_records_info_till_end_of_wal pg_get_wal_stats
			pg_get_wal_stats_till_end_of_wal`},
	},
	"pgcrypto": {
		{random, `gen_random_bytes gen_random_uuid gen_salt`},
		{computes, `fips_mode pgp_pub_encrypt pgp_pub_encrypt_bytea pgp_sym_encrypt pgp_sym_encrypt_bytea`},
	},
	"pgrowlocks":  {{inspects, `pgrowlocks`}},
	"pgstattuple": {{inspects, `pg_relpages pgstatginindex pgstathashindex pgstatindex pgstattuple pgstattuple_approx`}},
	"plpgsql": {
		{Rule{Write, "runs or compiles any function that it is given"}, `plpgsql_call_handler plpgsql_inline_handler plpgsql_validator`},
	},
	"postgres_fdw": {
		{reports, `postgres_fdw_get_connections`},
		{supports, `postgres_fdw_handler postgres_fdw_validator`},
		{ownLinks, `postgres_fdw_disconnect postgres_fdw_disconnect_all`},
	},
	"refint": {{Rule{Write, "enforces a foreign key, which can change rows"}, `check_foreign_key check_primary_key`}},
	"sslinfo": {
		{reports, `
			ssl_cipher ssl_client_cert_present ssl_client_dn ssl_client_dn_field ssl_client_serial ssl_extension_info
			ssl_is_used ssl_issuer_dn ssl_issuer_field ssl_version`},
	},
	"tablefunc":       {{random, `normal_rand`}},
	"tcn":             {{notifies, `triggered_change_notification`}},
	"tsm_system_rows": {{supports, `system_rows`}},
	"tsm_system_time": {{supports, `system_time`}},
	"unaccent":        {{supports, `unaccent_init unaccent_lexize`}},
	"uuid-ossp":       {{random, `uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4`}},
	"xml2":            {{computes, `xslt_process`}},
}
