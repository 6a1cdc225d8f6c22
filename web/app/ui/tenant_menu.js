/** @import { Tenant } from "../types.js" */
import { isAdmin, isOperator, signedIn } from "../api/caller.js";
import { filterMenu } from "./list_controls.js";

/**
 * For an operator, a menu of the tenants.
 * @param {Tenant[] | undefined} tenants
 * @param {[string, string][]} more
 */
export function tenantMenu(tenants, ...more) {
  const own = signedIn()?.tenant.name;
  /** @type {[string, string][] | undefined} */
  const choices = tenants?.map(({ name }) => [name === own ? "" : name, name]);
  return choices && filterMenu("Tenant", "tenant", [...choices, ...more]);
}

/** Null if the key may not list the tenants. */
export const tenantsPath = () => (isAdmin() && isOperator() ? "/tenants" : null);
