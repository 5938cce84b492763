import { Pagination, TextInput } from "@mantine/core";
import { Search } from "lucide-react";
import { useState } from "react";
import { getDisplayName } from "../api/site";

const normalizeSearchText = (text: string) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** Returns a search input, and filters that use its text. They ignore case and diacritics. */
export function useSearch(label: string, width: number | string = 250) {
  const [search, setSearch] = useState("");
  const searchText = normalizeSearchText(search.trim());
  const matchesSearch = (text: string) => normalizeSearchText(text).includes(searchText);
  const filterResources = <Resource extends { id: string; name: string }>(resources: Resource[]) =>
    resources.filter((resource) => matchesSearch(`${getDisplayName(resource)} ${resource.id}`));
  const searchInput = (
    <TextInput
      type="search"
      aria-label={label}
      placeholder={label}
      leftSection={<Search size={16} />}
      w={width}
      value={search}
      onChange={(event) => setSearch(event.target.value)}
      // Enter would otherwise submit an enclosing form.
      onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
    />
  );
  return { searchText, matchesSearch, filterResources, searchInput };
}

/** Paginates lists of up to `itemCount` items. `pagination` is false for a single page. */
export function usePagination(itemCount: number, pageSize: number) {
  const [requestedPage, setPage] = useState(1);
  const pageCount = Math.ceil(Math.max(1, itemCount) / pageSize);
  const page = Math.min(requestedPage, pageCount);
  return {
    getPageItems: <Entry,>(items: Entry[]) => items.slice((page - 1) * pageSize, page * pageSize),
    pagination: pageCount > 1 && (
      <Pagination total={pageCount} value={page} onChange={setPage} withControls={false} />
    ),
  };
}
