package builtin

// Rules that several tables use.
var (
	computes    = Rule{Read, "only computes a value"}
	random      = Rule{Read, "only makes a random value"}
	reports     = Rule{Read, "only reports on the server"}
	supports    = Rule{Read, "is a support function that changes nothing"}
	editsRow    = Rule{Read, "is a trigger that touches only the row being written"}
	serverFiles = Rule{Forbidden, "reads the server's files"}
	resetsStats = Rule{Write, "resets statistics"}
	notifies    = Rule{Write, "sends a notification"}
)

// core classes PostgreSQL's own functions. Those that an argument decides are in
// arguments.go.
var core = []group{
	{random, `array_sample array_shuffle gen_random_uuid random random_normal uuidv4 uuidv7`},
	{Rule{Read, "only reads the clock"}, `clock_timestamp timeofday timezone`},
	{Rule{Read, "only waits"}, `pg_sleep pg_sleep_for pg_sleep_until`},
	{Rule{Read, "reads a sequence without moving it"}, `currval lastval pg_get_sequence_data pg_sequence_last_value`},
	{Rule{Read, "only reads a large object"}, `lo_close lo_get lo_lseek lo_lseek64 lo_tell lo_tell64 loread`},
	{Rule{Session, "uses a cursor, which was judged when it was opened"}, `cursor_to_xml cursor_to_xmlschema`},
	{Rule{Read, "only measures a size"}, `
		pg_database_size pg_indexes_size pg_relation_size pg_table_size pg_tablespace_size pg_total_relation_size`},
	{Rule{Read, "lists one fixed folder, as monitoring tools do, and opens no file"}, `
		pg_ls_archive_statusdir pg_ls_logdir pg_ls_logicalmapdir pg_ls_logicalsnapdir pg_ls_replslotdir
		pg_ls_summariesdir pg_ls_tmpdir pg_ls_waldir`},
	{reports, `
		amvalidate current_query currtid2 pg_available_wal_summaries pg_blocking_pids pg_collation_actual_version
		pg_control_checkpoint pg_control_init pg_control_recovery pg_control_system pg_current_logfile
		pg_current_wal_flush_lsn pg_current_wal_insert_lsn pg_current_wal_lsn pg_database_collation_actual_version
		pg_get_aios pg_get_backend_memory_contexts pg_get_loaded_modules pg_get_multixact_members
		pg_get_shmem_allocations pg_get_shmem_allocations_numa pg_get_wait_events pg_get_wal_replay_pause_state
		pg_get_wal_resource_managers pg_get_wal_summarizer_state pg_is_in_backup pg_is_in_recovery
		pg_is_wal_replay_paused pg_isolation_test_session_is_blocked pg_jit_available pg_last_committed_xact
		pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_lock_status
		pg_notification_queue_usage pg_partition_ancestors pg_partition_tree pg_prepared_xact
		pg_replication_origin_progress pg_replication_origin_session_is_setup pg_replication_origin_session_progress
		pg_safe_snapshot_blocking_pids pg_show_replication_origin_status pg_stat_get_backend_io
		pg_stat_get_backend_wal pg_stat_get_io pg_stat_get_recovery_prefetch pg_stat_get_xact_blocks_fetched
		pg_stat_get_xact_blocks_hit pg_stat_get_xact_function_calls pg_stat_get_xact_function_self_time
		pg_stat_get_xact_function_total_time pg_stat_get_xact_numscans pg_stat_get_xact_tuples_deleted
		pg_stat_get_xact_tuples_fetched pg_stat_get_xact_tuples_hot_updated pg_stat_get_xact_tuples_inserted
		pg_stat_get_xact_tuples_newpage_updated pg_stat_get_xact_tuples_returned pg_stat_get_xact_tuples_updated
		pg_stat_have_stats pg_wal_summary_contents pg_xact_commit_timestamp pg_xact_commit_timestamp_origin
		pg_xact_status txid_status`},
	{supports, `
		bernoulli brinhandler bthandler dsnowball_init dsnowball_lexize ginhandler gisthandler hashhandler
		heap_tableam_handler spghandler system unique_key_recheck`},
	{editsRow, `suppress_redundant_updates_trigger tsvector_update_trigger tsvector_update_trigger_column`},

	{Rule{Session, "releases this connection's advisory locks"}, `
		pg_advisory_unlock pg_advisory_unlock_all pg_advisory_unlock_shared`},
	{Rule{Session, "seeds this connection's random numbers"}, `setseed`},
	{Rule{Session, "shares this transaction's snapshot"}, `pg_export_snapshot`},
	{Rule{Session, "refreshes this connection's statistics"}, `pg_stat_clear_snapshot pg_stat_force_next_flush`},

	{Rule{Write, "moves a sequence"}, `nextval setval`},
	{notifies, `pg_notify`},
	{Rule{Write, "takes an advisory lock"}, `
		pg_advisory_lock pg_advisory_lock_shared pg_advisory_xact_lock pg_advisory_xact_lock_shared
		pg_try_advisory_lock pg_try_advisory_lock_shared pg_try_advisory_xact_lock pg_try_advisory_xact_lock_shared`},
	{Rule{Write, "changes a large object"}, `
		lo_creat lo_create lo_from_bytea lo_put lo_truncate lo_truncate64 lo_unlink lowrite`},
	{Rule{Write, "writes a file on the server"}, `lo_export`},
	{Rule{Write, "changes an index"}, `
		brin_desummarize_range brin_summarize_new_values brin_summarize_range gin_clean_pending_list`},
	{Rule{Write, "signals a server process"}, `
		pg_cancel_backend pg_log_backend_memory_contexts pg_reload_conf pg_rotate_logfile pg_rotate_logfile_old
		pg_terminate_backend`},
	{Rule{Write, "controls backup or recovery"}, `
		pg_backup_start pg_backup_stop pg_promote pg_start_backup pg_stop_backup pg_wal_replay_pause pg_wal_replay_resume`},
	{Rule{Write, "writes to the write-ahead log"}, `
		pg_create_restore_point pg_log_standby_snapshot pg_logical_emit_message pg_switch_wal`},
	{Rule{Write, "changes or occupies a replication slot"}, `
		pg_copy_logical_replication_slot pg_copy_physical_replication_slot pg_create_logical_replication_slot
		pg_create_physical_replication_slot pg_drop_replication_slot pg_logical_slot_get_binary_changes
		pg_logical_slot_get_changes pg_logical_slot_peek_binary_changes pg_logical_slot_peek_changes
		pg_replication_slot_advance pg_sync_replication_slots`},
	{Rule{Write, "changes or occupies a replication origin"}, `
		pg_replication_origin_advance pg_replication_origin_create pg_replication_origin_drop
		pg_replication_origin_session_reset pg_replication_origin_session_setup pg_replication_origin_xact_reset
		pg_replication_origin_xact_setup`},
	{resetsStats, `
		pg_stat_reset pg_stat_reset_backend_stats pg_stat_reset_replication_slot pg_stat_reset_shared
		pg_stat_reset_single_function_counters pg_stat_reset_single_table_counters pg_stat_reset_slru
		pg_stat_reset_subscription_stats`},
	{Rule{Write, "changes the planner's statistics"}, `
		pg_clear_attribute_stats pg_clear_relation_stats pg_restore_attribute_stats pg_restore_relation_stats`},
	{Rule{Write, "changes the system catalogs"}, `
		pg_extension_config_dump pg_import_system_collations pg_nextoid pg_stop_making_pinned_objects`},
	{Rule{Write, "is a step of pg_upgrade"}, `
		binary_upgrade_add_sub_rel_state binary_upgrade_create_empty_extension
		binary_upgrade_logical_slot_has_caught_up binary_upgrade_replorigin_advance binary_upgrade_set_missing_value
		binary_upgrade_set_next_array_pg_type_oid binary_upgrade_set_next_heap_pg_class_oid
		binary_upgrade_set_next_heap_relfilenode binary_upgrade_set_next_index_pg_class_oid
		binary_upgrade_set_next_index_relfilenode binary_upgrade_set_next_multirange_array_pg_type_oid
		binary_upgrade_set_next_multirange_pg_type_oid binary_upgrade_set_next_pg_authid_oid
		binary_upgrade_set_next_pg_enum_oid binary_upgrade_set_next_pg_tablespace_oid
		binary_upgrade_set_next_pg_type_oid binary_upgrade_set_next_toast_pg_class_oid
		binary_upgrade_set_next_toast_relfilenode binary_upgrade_set_record_init_privs`},
	{Rule{Write, "enforces a foreign key, which locks or changes rows"}, `
		RI_FKey_cascade_del RI_FKey_cascade_upd RI_FKey_check_ins RI_FKey_check_upd RI_FKey_noaction_del
		RI_FKey_noaction_upd RI_FKey_restrict_del RI_FKey_restrict_upd RI_FKey_setdefault_del RI_FKey_setdefault_upd
		RI_FKey_setnull_del RI_FKey_setnull_upd`},

	// These are STABLE, but run code that the statement does not name.
	{Rule{Write, "runs every view in its scope"}, `
		database_to_xml database_to_xml_and_xmlschema schema_to_xml schema_to_xml_and_xmlschema`},
	{Rule{Write, "runs the checks of any type that it is given"}, `array_in domain_in multirange_in range_in record_in`},
	{Rule{Write, "loads or compiles any function that it is given"}, `fmgr_c_validator fmgr_sql_validator`},

	{serverFiles, `
		lo_import pg_hba_file_rules pg_ident_file_mappings pg_ls_dir pg_read_binary_file pg_read_file pg_read_file_old
		pg_show_all_file_settings pg_stat_file`},
}

// secretRelations are in pg_catalog, but for the TOAST table.
var secretRelations = map[string]string{
	"pg_authid":              "holds password hashes",
	"pg_shadow":              "holds password hashes",
	"pg_toast_1260":          "holds the long values of pg_authid",
	"pg_file_settings":       serverFiles.Reason,
	"pg_hba_file_rules":      serverFiles.Reason,
	"pg_ident_file_mappings": serverFiles.Reason,
}

// SecretRelation reports whether a system relation must not be read, and why.
func SecretRelation(relation string) (reason string, ok bool) {
	reason, ok = secretRelations[relation]
	return reason, ok
}
