molt_gc_api::export_plugin!(molt_gc_lxr::FACTORY);
