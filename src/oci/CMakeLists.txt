airlock_module(oci LINKS airlock_crypto airlock_policy)
